"""A transformers translation model and its tokenizer, behind the interfaces that our training and search use."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from nlplab.config.settings import Settings
from nlplab.data.tokens import Tokens
from nlplab.errors import UserError
from nlplab.hardware import on_device
from nlplab.keys import digest

from .seq2seq import Decoder, Generator

WORDING_KEYS = ("source_code", "target_code", "prompt")


class StockVocabulary:
    def __init__(self, tokenizer: Any, wording: Settings) -> None:
        self.tokenizer, self.wording = tokenizer, wording
        if hasattr(tokenizer, "src_lang"):
            for key, attribute in (("source_code", "src_lang"), ("target_code", "tgt_lang")):
                if wording[key] not in getattr(tokenizer, "lang_code_to_id", tokenizer.get_added_vocab()):
                    raise UserError(
                        f"model.{key}={wording[key]} is not one of this multilingual model's languages. Use the "
                        "model's own codes, such as model.source_code=zho_Hans model.target_code=eng_Latn for NLLB."
                    )
                setattr(tokenizer, attribute, wording[key])
        # What a target begins with, such as its language's token. It is given to the decoder, not predicted.
        self.opening = [token for token in tokenizer(text_target="").input_ids if token != tokenizer.eos_token_id]

    @cached_property
    def key(self) -> str:
        return digest([self.tokenizer.get_vocab(), self.wording])

    def encode(self, texts: Sequence[str], side: str) -> Tokens:
        if not texts:
            return Tokens.of([])
        if side == "source":
            return Tokens.of(self.tokenizer([self.wording.prompt + text.strip() for text in texts]).input_ids)
        rows = self.tokenizer(text_target=[text.strip() for text in texts], add_special_tokens=False).input_ids
        return Tokens.of([[*row, self.tokenizer.eos_token_id] for row in rows])

    def decode(self, rows: Sequence[Sequence[int]]) -> list[str]:
        return self.tokenizer.batch_decode(rows, skip_special_tokens=True)


class StockNetwork(Generator):
    def __init__(self, model: Any, vocabulary: StockVocabulary) -> None:
        super().__init__()
        self.model, self.eos, self.pad = model, vocabulary.tokenizer.eos_token_id, vocabulary.tokenizer.pad_token_id
        self.opening = [model.config.decoder_start_token_id, *vocabulary.opening]
        if positions := getattr(model.config, "max_position_embeddings", None):
            self.max_output = positions - len(vocabulary.opening)

    def output_layer(self) -> tuple[Tensor, Tensor]:
        weight = self.model.get_output_embeddings().weight
        return weight, getattr(self.model, "final_logits_bias", weight.new_zeros(len(weight))).flatten()

    def encode(self, source: Tokens) -> tuple[Tensor, Tensor]:
        ids, mask = self._padded(source)
        return self.model.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state, mask

    def decode(self, ids: Tensor, memory: Tensor, mask: Tensor, **caching: Any) -> Any:
        return self.model.get_decoder()(
            input_ids=ids, encoder_hidden_states=memory, encoder_attention_mask=mask, **caching
        )

    def openings(self, rows: int) -> Tensor:
        return torch.tensor([self.opening], device=self.device).repeat(rows, 1)

    def states(self, source: Tokens, target: Tokens) -> Tensor:
        ids, real = self._padded(target)
        inputs = torch.cat([self.openings(len(ids)), ids[:, :-1]], 1)
        states = self.decode(inputs, *self.encode(source), use_cache=False).last_hidden_state
        return states[:, len(self.opening) - 1 :][real]

    def start(self, source: Tokens) -> StockDecoder:
        return StockDecoder(self, *self.encode(source))

    def _padded(self, tokens: Tokens) -> tuple[Tensor, Tensor]:
        ids, mask = tokens.padded(self.pad)
        return on_device(ids, self.device), on_device(mask, self.device)


class StockDecoder(Decoder):
    """transformers keeps a cache row for each hypothesis, so the rows are reordered at each step."""

    def __init__(self, network: StockNetwork, memory: Tensor, mask: Tensor) -> None:
        self.network, self.memory, self.mask = network, memory, mask
        self.sentences = torch.arange(len(mask), device=mask.device)
        self.cache: Any = None

    def first(self) -> Tensor:
        return self._step(self.network.openings(len(self.mask)))

    def advance(self, parents: Tensor, tokens: Tensor) -> Tensor:
        self.cache.self_attention_cache.reorder_cache(parents)
        if not torch.equal(sentences := self.sentences[parents], self.sentences):  # else each row keeps its source
            self.cache.cross_attention_cache.reorder_cache(parents)
            self.memory, self.mask, self.sentences = self.memory[parents], self.mask[parents], sentences
        return self._step(tokens[:, None])

    def _step(self, ids: Tensor) -> Tensor:
        output = self.network.decode(ids, self.memory, self.mask, past_key_values=self.cache, use_cache=True)
        self.cache = output.past_key_values
        logs = F.linear(output.last_hidden_state[:, -1], *self.network.output_layer()).log_softmax(1, torch.float32)
        logs[:, self.network.pad] = -torch.inf  # Marian was never trained against it
        return logs
