"""Speed options that the peers on transformers share."""

from typing import Any

import torch
from compiling import Clock
from transformers import TrainerCallback

from nlplab.hardware import DTYPES, best_precision

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
DTYPE = DTYPES[best_precision(DEVICE)]
# In bf16, a CPU's fused attention is slower than transformers' plain one. None takes the fused one if a model has it.
ATTENTION = "eager" if DEVICE.type == "cpu" and torch.bfloat16 == DTYPE else None
TRAINER_OPTIONS: dict[str, Any] = {
    "bf16": torch.bfloat16 == DTYPE,
    "fp16": torch.float16 == DTYPE,
    "use_cpu": DEVICE.type == "cpu",
    "optim": "adamw_torch_fused",
    "warmup_steps": 0.05,
    "save_strategy": "no",
    "report_to": [],
}


class TrainerClock(Clock, TrainerCallback):
    pass
