"""Speed options that several peers share."""

import torch

from nlplab.hardware import Hardware


def best_attention(hardware: Hardware) -> str:
    """In bf16, a CPU's fused attention is slower than transformers' plain one."""
    return "eager" if hardware.device.type == "cpu" and hardware.dtype == torch.bfloat16 else "sdpa"
