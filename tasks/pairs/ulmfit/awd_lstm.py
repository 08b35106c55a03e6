"""AWD-LSTM (Merity et al. 2018), with concat pooling. Shapes: B rows, L tokens, H the embedding's width."""

import itertools

import torch
from torch import Tensor, nn

from nlplab.config.settings import Settings
from nlplab.data.tokens import Tokens
from nlplab.hardware import Hardware
from nlplab.nn.dropout import dropout
from nlplab.nn.frozen_lstm import FrozenLstm, Prefixes
from nlplab.nn.packed import Packing
from nlplab.nn.pooling import masked_max, masked_mean
from nlplab.nn.recurrent import lstm_states

from ..bi_encoder import Tower

MIN_INT8_WIDTH = 128  # a narrower network has little to gain


class AwdLstm(Tower):
    """The state starts at zero in every row. The layers run one way, so padding at the end reaches no real token."""

    def __init__(self, vocabulary: int, sizes: Settings, rates: Settings) -> None:
        super().__init__()
        self.rates, self.state_width, self.vector_width = rates, sizes.embedding, 3 * sizes.embedding
        self.embedding = nn.Embedding(vocabulary, sizes.embedding)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
        widths = [sizes.embedding, *[sizes.hidden] * (sizes.layers - 1), sizes.embedding]  # the last ties to a decoder
        self.layers = nn.ModuleList(nn.LSTM(a, b, batch_first=True) for a, b in itertools.pairwise(widths))
        self._frozen: list[FrozenLstm] = []

    def settle(self, hardware: Hardware) -> None:
        """For prediction, once the weights are final."""
        if hardware.int8 and self.state_width >= MIN_INT8_WIDTH:
            self._frozen = [FrozenLstm(layer) for layer in self.layers]

    def groups(self) -> list[nn.Module]:
        """From the top down."""
        return [*reversed(self.layers), self.embedding]

    def forward(self, ids: Tensor) -> Tensor:
        """(B, L) to the last layer's output before its dropout, (B, L, H)."""
        x = self.embedding(ids)
        if self.training:  # a word is dropped wherever it occurs
            x = x * dropout(x.new_ones(self.embedding.num_embeddings, 1), self.rates.word, training=True)[ids]
        for index, layer in enumerate(self.layers):
            x = self.locked_dropout(x, self.rates.hidden if index else self.rates.input)
            # DropConnect. The masked matrix only stands in for the raw one, which keeps its values and gets gradient.
            masked = dropout(layer.get_parameter("weight_hh_l0"), self.rates.weight, self.training)
            x = lstm_states(layer, x, masked if self.training else None)
        return x

    def locked_dropout(self, x: Tensor, rate: float) -> Tensor:
        """One mask for all of a row's steps."""
        return x * dropout(torch.ones_like(x[:, :1]), rate, training=True) if self.training else x

    def states(self, tokens: Tokens) -> Tensor:
        if self._frozen:
            return self._frozen_states(Prefixes.of(tokens))
        packing = Packing(tokens.lengths, self.embedding.weight.device)
        return packing.unpad(self(packing.tensor(tokens.padded(0)[0])))

    @torch.autocast("cpu", enabled=False)
    def _frozen_states(self, prefixes: Prefixes) -> Tensor:
        x = self.embedding(prefixes.ids)
        for layer in self._frozen:
            x = layer(x, prefixes.parents)
        return x.index_select(0, prefixes.places)

    def pool(self, states: Tensor, mask: Tensor) -> Tensor:
        last = states[torch.arange(len(states), device=states.device), mask.sum(1) - 1]
        return torch.cat([last, masked_max(states, mask), masked_mean(states, mask)], 1)
