"""The settings of the other models that a job calls on: generators, a study's arms, and judges."""

from nlplab.config.command import Command
from nlplab.config.compose import compose
from nlplab.config.settings import Settings


def defaults(config: Settings, choice: str) -> Settings:
    """What `task=augmentation` and one choice, such as `model=bert`, give by themselves."""
    return compose(Command(("task=augmentation", choice, f"toy={config.toy}"), tuple(config.config_dirs)))


def judges_encoder(config: Settings, model: str) -> str:
    """The encoder that the user chose, which may be for their language; else the default of `model`."""
    chosen = config.model.name != defaults(config, f"model={config.model.kind}").model.name
    return config.model.name if chosen else defaults(config, f"model={model}").model.name
