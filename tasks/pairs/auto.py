"""The epochs and the rate of fine-tuning, where they are left unset."""

from nlplab.config.settings import Settings
from nlplab.pretrained import Pretrained
from nlplab.task import Task


def auto_training(task: Task, pretrained: Pretrained, pairs: int) -> Settings:
    """A small file needs several epochs, and a wider encoder a lower rate."""
    config, auto, training = task.config, task.config.model.auto, task.training()
    for key in ("pairs", "most_epochs"):
        config.check_range(f"model.auto.{key}", 1, whole=True)
    config.check_range("model.auto.lr_times_width", 1e-9)
    if training.max_epochs is None:
        training = training.replace(max_epochs=min(max(1, round(auto.pairs / pairs)), auto.most_epochs))
    if training.lr is None:
        training = training.replace(lr=auto.lr_times_width / pretrained.width)
    return training
