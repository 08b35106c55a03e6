"""Layers that no longer learn, in the fastest form that the hardware has for them. Shape letters are in packed.py."""

import copy
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nlplab.data.tokens import Tokens
from nlplab.hardware import Hardware
from nlplab.nn.bert import Embeddings, Layer
from nlplab.nn.int8 import FUSED, Int8Linear, Int8Product, Levels, folded
from nlplab.nn.packed import Packing

ROUND_TO = 8  # tokens: oneDNN compiles a kernel for each shape, which takes longer than a short text does


def frozen_form(layer: Layer, hardware: Hardware) -> Layer:
    return _Prepacked(layer).to(hardware.dtype).eval() if can_prepack(hardware) else in_precision(layer, hardware)


def in_precision(layer: Layer, hardware: Hardware) -> Layer:
    """Autocast would convert its weights at every call."""
    return (layer if hardware.dtype == torch.float32 else copy.deepcopy(layer).to(hardware.dtype)).eval()


def can_prepack(hardware: Hardware) -> bool:
    cpu_bf16 = hardware.device.type == "cpu" and hardware.dtype == torch.bfloat16
    return cpu_bf16 and torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


class PrepackedLinear(nn.Module):
    """In bf16, with the weight already in the kernel's layout, and the bias and activation applied inside it."""

    def __init__(self, weight: Tensor, bias: Tensor, activation: str | None = None) -> None:
        super().__init__()
        packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().bfloat16(), 1024)
        self.arguments: tuple[object, ...] = (packed, bias.detach().bfloat16(), *FUSED[activation])

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x.bfloat16(), *self.arguments)


class _Prepacked(Layer):
    def __init__(self, layer: Layer) -> None:
        nn.Module.__init__(self)
        self.shape = layer.shape
        self.attention_norm, self.output_norm = copy.deepcopy((layer.attention_norm, layer.output_norm))
        self.projections = PrepackedLinear(*layer.projection())
        for name, activation in (("mix", None), ("expand", layer.shape.activation), ("contract", None)):
            self.add_module(name, PrepackedLinear(getattr(layer, name).weight, getattr(layer, name).bias, activation))

    def project(self, x: Tensor) -> tuple[Tensor, ...]:
        return self.projections(x).chunk(3, dim=1)

    def inner(self, x: Tensor) -> Tensor:
        return self.expand(x)


class Stack(nn.Module):
    """The embeddings and the layers above them: from tokens to states (T, H)."""

    def __init__(self, embeddings: Embeddings, layers: Sequence[Layer], hardware: Hardware, int8: bool) -> None:
        """In 8 bits, each norm moves from the end of its block to the start of the next, which then reads levels."""
        super().__init__()
        self.embeddings, self.hardware = embeddings, hardware
        self.blocks = nn.ModuleList()
        self.norm_first: nn.Module = embeddings.LayerNorm
        self.norm_last: nn.Module = nn.Identity()
        if not int8:
            self.blocks.extend(frozen_form(layer, hardware) for layer in layers)
            return
        norm = embeddings.LayerNorm
        for layer in layers:
            expansion, activation = (layer.expand.weight, layer.expand.bias), layer.shape.activation
            self.blocks.append(_Block(norm, layer.projection(), None, layer.mix, layer.shape.heads, hardware))
            self.blocks.append(_Block(layer.attention_norm, expansion, activation, layer.contract, None, hardware))
            norm = layer.output_norm
        self.norm_first, self.norm_last = nn.Identity(), copy.deepcopy(norm).to(hardware.dtype)

    def forward(self, tokens: Tokens) -> Tensor:
        packing, count = self.embeddings.pack(tokens), len(tokens.ids)
        x = self.norm_first(self.embeddings.summed(tokens, packing)).to(self.hardware.dtype)
        x = F.pad(x, (0, 0, 0, -count % ROUND_TO)) if x.is_cpu else x
        for block in self.blocks:
            x = (block.eval() if block.training else block)(x, packing)
        return self.norm_last(x[:count])


class _Block(nn.Module):
    """`norm(x) + second(first(norm(x)))`, with attention between the two if it has `heads`."""

    def __init__(
        self,
        norm: nn.LayerNorm,
        first: tuple[Tensor, Tensor],
        activation: str | None,
        second: nn.Linear,
        heads: int | None,
        hardware: Hardware,
    ) -> None:
        super().__init__()
        self.levels, self.gain, self.heads = Levels(norm), norm.weight.detach().to(hardware.dtype), heads
        self.first = Int8Product(
            *folded(norm, *first, self.levels.rotation), dtype=hardware.dtype, activation=activation
        )
        # Its input has no known scale, and finding one costs all that 8 bits gain over bf16.
        self.second = (PrepackedLinear if can_prepack(hardware) else Int8Linear)(second.weight, second.bias + norm.bias)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        normalised = self.levels.normalised(x)
        inner = self.first(self.levels.rounded(normalised))
        if self.heads:
            query, key, value = inner.chunk(3, dim=1)
            inner = packing.attend(query, key, value, self.heads, 0.0)
        return self.second(inner).addcmul_(normalised, self.gain)
