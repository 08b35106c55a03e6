"""A layer that no longer learns, in the fastest form that the hardware has for it."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn

from nlplab.hardware import Hardware
from nlplab.nn.bert import Layer
from nlplab.nn.int8 import Int8Linear

# oneDNN's names for the activations: (operation, algorithm).
_FUSED = {None: ("none", ""), "relu": ("relu", ""), "gelu": ("gelu", "none"), "gelu_new": ("gelu", "tanh")}


def frozen_form(layer: Layer, hardware: Hardware, int8: bool) -> nn.Module:
    if int8:
        return _Converted(layer, Int8Linear)
    if hardware.dtype == torch.float32:
        return layer
    if can_prepack(hardware):
        return _Prepacked(layer).to(hardware.dtype)
    return copy.deepcopy(layer).to(hardware.dtype)


def can_prepack(hardware: Hardware) -> bool:
    cpu_bf16 = hardware.device.type == "cpu" and hardware.dtype == torch.bfloat16
    return cpu_bf16 and torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


class PrepackedLinear(nn.Module):
    """In bf16, with the weight already in the kernel's layout, and the bias and activation applied inside it."""

    def __init__(self, weight: Tensor, bias: Tensor, activation: str | None = None) -> None:
        super().__init__()
        operation, algorithm = _FUSED[activation]
        packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().bfloat16(), 1024)
        self.arguments: tuple[object, ...] = (packed, bias.detach().bfloat16(), operation, [], algorithm)

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x.bfloat16(), *self.arguments)


class _Converted(Layer):
    """Each linear becomes `convert(weight, bias)`, and `expand` gets `fused` too. Query, key and value become one."""

    def __init__(self, layer: Layer, convert: Callable[..., nn.Module], *fused: str) -> None:
        nn.Module.__init__(self)
        self.shape = layer.shape
        self.attention_norm, self.output_norm = copy.deepcopy((layer.attention_norm, layer.output_norm))
        parts = layer.query, layer.key, layer.value
        self.projections = convert(torch.cat([one.weight for one in parts]), torch.cat([one.bias for one in parts]))
        for name, extras in (("mix", ()), ("expand", fused), ("contract", ())):
            self.add_module(name, convert(getattr(layer, name).weight, getattr(layer, name).bias, *extras))

    def project(self, x: Tensor) -> tuple[Tensor, ...]:
        return self.projections(x).chunk(3, dim=1)


class _Prepacked(_Converted):
    def __init__(self, layer: Layer) -> None:
        super().__init__(layer, PrepackedLinear, layer.shape.activation)

    def inner(self, x: Tensor) -> Tensor:
        return self.expand(x)
