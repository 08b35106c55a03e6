"""The masked language model (Devlin et al. 2019) on any encoder, and its training.

Only the chosen positions pass the head, whose vocabulary projection would otherwise be a fifth of the work.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nlplab.data.tokens import Tokens
from nlplab.errors import UserError
from nlplab.hardware import on_device
from nlplab.nn.encoder import Encoder
from nlplab.pretrained import Pretrained
from nlplab.reports.terminal import note
from nlplab.training.learner import Learner

MASKED_SHARE, RANDOM_SHARE = 0.8, 0.1  # of the chosen tokens; the rest are kept


def load_stock(pretrained: Pretrained, pooler: bool = False) -> Any:
    """The Hugging Face model for `MaskedLM`. With `pooler` its encoder keeps that, for a classifier that follows."""
    from transformers import AutoModel, AutoModelForMaskedLM

    if pretrained.config.get("is_encoder_decoder"):
        raise UserError(f"{pretrained.name} is an encoder-decoder. Name an encoder, such as a BERT or RoBERTa.")
    model, loading = pretrained.load(AutoModelForMaskedLM, dtype=torch.float32, output_loading_info=True)
    if loading["missing_keys"]:
        note(f"{pretrained.name} comes without its masked-LM head, which therefore starts untrained.")
    if pooler:
        model.base_model.pooler = getattr(pretrained.load(AutoModel, dtype=torch.float32), "pooler", None)
    return model


class _Given(nn.Module):
    """Stands in for a stock model's encoder, so that its `forward` runs the head alone, whatever that consists of."""

    def forward(self, *_: Any, inputs_embeds: Tensor, **__: Any) -> Any:
        from transformers.modeling_outputs import BaseModelOutputWithPoolingAndCrossAttentions as Output

        return Output(last_hidden_state=inputs_embeds)


class MaskedLM(nn.Module):
    def __init__(self, stock: Any) -> None:
        """Takes the model from `load_stock` apart. Resize its tables, if need be, before."""
        super().__init__()
        table, output = stock.get_input_embeddings().weight, stock.get_output_embeddings()
        self.encoder = Encoder.of(stock.base_model)
        if output.weight is table:  # the encoder has its own parameter for the same memory
            output.weight = next(one for one in self.encoder.parameters() if one.data_ptr() == table.data_ptr())
        setattr(stock, stock.base_model_prefix, _Given())
        self.head = stock

    def forward(self, tokens: Tokens, places: np.ndarray) -> Tensor:
        """Logits (places, vocabulary) at these indexes into `tokens.ids`."""
        states, packing = self.encoder.states(tokens)
        return self.head(inputs_embeds=states.index_select(0, packing.tensor(places))[None]).logits[0].float()


@dataclass(frozen=True)
class Masking:
    mask_id: int
    ordinary: np.ndarray  # the ids that may be chosen, and drawn as random replacements
    rate: float

    @classmethod
    def of(cls, tokenizer: Any, rate: float) -> Masking:
        """From a Hugging Face tokenizer."""
        if tokenizer.mask_token_id is None:
            raise UserError(f"{tokenizer.name_or_path} has no mask token. Name a masked LM, such as a BERT or RoBERTa.")
        return cls(tokenizer.mask_token_id, np.setdiff1d(np.arange(len(tokenizer)), tokenizer.all_special_ids), rate)


class MaskedText:
    """Rows to be masked. The first `protected` (rows,) tokens of each, such as a label, never are."""

    def __init__(self, tokens: Tokens, masking: Masking, protected: np.ndarray | None = None) -> None:
        self.tokens, self.masking = tokens, masking
        self.protected = np.zeros(len(tokens), np.int32) if protected is None else protected

    def counts(self, rows: np.ndarray) -> np.ndarray:
        """How many tokens each row has to predict. It is not random, so a step's weight is known beforehand."""
        return self._candidates(rows)[3]

    def draw(self, rows: np.ndarray) -> tuple[Tokens, np.ndarray, np.ndarray, np.ndarray]:
        """The corrupted rows; and for each chosen token its index there, its row there and its true id."""
        batch, owners, allowed, counts = self._candidates(rows)
        order = np.lexsort((np.where(allowed, torch.rand(len(allowed)).numpy(), 2), owners))  # shuffled within rows
        places = order[batch.positions < counts[owners]]
        fate, ordinary = torch.rand(len(places)).numpy(), self.masking.ordinary
        fills = [self.masking.mask_id, ordinary[torch.randint(len(ordinary), [len(places)]).numpy()]]
        ids, truth = batch.ids.copy(), batch.ids[places].astype(np.int64)
        ids[places] = np.select([fate < MASKED_SHARE, fate < MASKED_SHARE + RANDOM_SHARE], fills, truth)
        return replace(batch, ids=ids), places, owners[places], truth

    def _candidates(self, rows: np.ndarray) -> tuple[Tokens, np.ndarray, np.ndarray, np.ndarray]:
        batch = self.tokens.take(rows)
        owners = np.repeat(np.arange(len(rows)), batch.lengths)
        allowed = np.isin(batch.ids, self.masking.ordinary) & (batch.positions >= self.protected[rows][owners])
        sizes = np.bincount(owners[allowed], minlength=len(rows))
        return batch, owners, allowed, np.minimum(sizes, np.maximum(1, np.rint(self.masking.rate * sizes)))


class TokenLearner(Learner):
    """For any loss that is a mean over tokens. A subclass holds `corpora`: train and, if there is one, dev."""

    def __init__(self, lengths: Sequence[np.ndarray]) -> None:
        super().__init__()
        self.lengths, self.dev_lengths = lengths[0], lengths[1] if len(lengths) > 1 else None

    def row_losses(self, corpus: int, rows: np.ndarray) -> Tensor:
        """The summed loss of each of these rows of train (0) or dev (1)."""
        raise NotImplementedError

    def row_counts(self, corpus: int, rows: np.ndarray) -> np.ndarray:
        """How many tokens each of those sums covers."""
        raise NotImplementedError

    def loss(self, rows: np.ndarray) -> Tensor:
        return self.row_losses(0, rows).sum()

    def weight(self, rows: np.ndarray) -> float:
        return float(self.row_counts(0, rows).sum())

    def dev_outputs(self, rows: np.ndarray) -> Tensor:
        losses = self.row_losses(1, rows)
        return torch.stack([losses, losses.new_tensor(self.row_counts(1, rows))], 1)

    def dev_metrics(self, outputs: np.ndarray) -> Mapping[str, float]:
        return {"loss": float(outputs[:, 0].sum() / max(1, outputs[:, 1].sum()))}


class MaskedLMLearner(TokenLearner):
    """Training masks are new at every step. Dev masks are the same every time, so that epochs compare."""

    def __init__(self, network: MaskedLM, train: MaskedText, dev: MaskedText | None = None) -> None:
        corpora = [train] if dev is None else [train, dev]
        super().__init__([corpus.tokens.lengths for corpus in corpora])
        self.network, self.corpora = network, corpora

    def row_losses(self, corpus: int, rows: np.ndarray) -> Tensor:
        corrupted, places, owners, truth = self.corpora[corpus].draw(rows)
        logits = self.network(corrupted, places)
        losses = F.cross_entropy(logits, on_device(truth, logits.device), reduction="none")
        return losses.new_zeros(len(rows)).index_add(0, on_device(owners, logits.device), losses)

    def row_counts(self, corpus: int, rows: np.ndarray) -> np.ndarray:
        return self.corpora[corpus].counts(rows)

    def parameter_groups(self) -> Iterable[tuple[Iterable[nn.Parameter], float]]:
        learnt = (one for name, one in self.named_parameters() if one.requires_grad and ".pooler." not in name)
        return [(learnt, 1.0)]
