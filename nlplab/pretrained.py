"""Pretrained weights: a Hub id, a local folder, or a finished run."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nlplab import ranks
from nlplab.errors import UserError
from nlplab.files import read_json
from nlplab.keys import content_digest
from nlplab.runs import Run

ENCODER = "encoder"  # the folder in a run's model/ that holds its encoder and tokenizer


@dataclass(frozen=True)
class Pretrained:
    name: str
    revision: str | None  # the Hub commit
    key: str
    config: dict[str, Any]
    run_model: Path | None = None  # the model/ folder, if this is a finished run

    @classmethod
    def find(cls, name: str) -> Pretrained:
        """Pin the name to what it means now, so that new weights under an old name are not taken for the old."""
        return ranks.once(lambda: cls._local(Path(name)) if os.path.isdir(name) else cls._from_hub(name))

    @classmethod
    def _local(cls, folder: Path) -> Pretrained:
        run_model = None
        if (folder / "run.json").exists():
            if not Run(folder).finished or not (folder / "model" / ENCODER).is_dir():
                raise UserError(f"{folder} is not a finished run with an encoder, so nothing can start from it.")
            Run(folder).check_model()
            run_model, folder = folder / "model", folder / "model" / ENCODER
        if not (folder / "config.json").is_file():
            raise UserError(f"{folder} has no config.json. Name a folder written by save_pretrained, or a run.")
        try:
            config = read_json(folder / "config.json")
        except ValueError as error:
            raise _unavailable(str(folder), error) from error
        return cls(str(folder), None, content_digest(run_model or folder), config, run_model)

    @classmethod
    def _from_hub(cls, name: str) -> Pretrained:
        from huggingface_hub import hf_hub_download

        if os.path.isabs(name) or name.startswith("."):
            raise UserError(f"{name} is not a folder. Give a model's folder or its Hub id.")
        try:
            file = Path(hf_hub_download(name, "config.json"))
        except Exception as error:  # its HTTP client's errors share no base class with its own
            raise _unavailable(name, error) from error
        commit = file.parent.name
        return cls(name, commit, commit, read_json(file))

    @property
    def depth(self) -> int:
        return next((self.config[key] for key in ("num_hidden_layers", "n_layers") if key in self.config), 12)

    @property
    def width(self) -> int:
        return next((self.config[key] for key in ("hidden_size", "dim") if key in self.config), 768)

    @property
    def max_length(self) -> int:
        """The most tokens that the model has positions for."""
        starts_late = self.config.get("model_type") in ("roberta", "xlm-roberta", "camembert", "mpnet")
        skipped = self.config.get("pad_token_id", 1) + 1 if starts_late else 0
        return self.config.get("max_position_embeddings", 512) - skipped

    def load(self, auto_class: Any, **options: Any) -> Any:
        """`auto_class.from_pretrained`, without remote code."""
        from transformers.utils import logging

        logging.disable_progress_bar()
        try:
            return auto_class.from_pretrained(self.name, revision=self.revision, trust_remote_code=False, **options)
        except Exception as error:  # safetensors and tokenizers report a damaged file as a bare Exception
            raise _unavailable(self.name, error) from error


def _unavailable(name: str, error: Exception) -> UserError:
    reason = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
    remedy = "Check the id and the network, or download it elsewhere and give its folder instead."
    if os.path.isdir(name):
        remedy = "Check that it is this kind of model and that its files are whole, or download it again."
    return UserError(f"Cannot load the model '{name}': {reason}\n{remedy}")
