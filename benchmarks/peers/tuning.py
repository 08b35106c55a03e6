"""Speed options that several peers share."""

import torch

from nlplab.hardware import best_precision


def best_attention(device: torch.device) -> str:
    """In bf16, a CPU's fused attention is slower than transformers' plain one."""
    return "eager" if device.type == "cpu" and best_precision(device) == "bf16-mixed" else "sdpa"
