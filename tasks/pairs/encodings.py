"""A trained tower at prediction: each distinct question is encoded once, for as long as its states fit the store."""

import threading
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from nlplab import ranks
from nlplab.data.tokenizer import Tokenizer
from nlplab.data.tokens import Tokens
from nlplab.hardware import Hardware
from nlplab.inference import map_rows, run_batches
from nlplab.nn.state_cache import StateCache

from .bi_encoder import Tower


class RecentStates:
    """`StateCache`, but in memory: it drops what was used longest ago."""

    dtype = torch.float32

    def __init__(self, max_bytes: float) -> None:
        self.max_bytes = self.free_bytes = max_bytes
        self.states: OrderedDict[bytes, Tensor] = OrderedDict()
        self._lock = threading.Lock()

    def read(self, names: Sequence[bytes]) -> list[Tensor | None]:
        with self._lock:
            for name in filter(self.states.__contains__, names):
                self.states.move_to_end(name)
            return [self.states.get(name) for name in names]

    def write(self, names: Sequence[bytes], states: Sequence[Tensor]) -> None:
        with self._lock:
            for name, state in zip(names, states, strict=True):
                if name not in self.states:
                    self.states[name] = state.clone()  # a view would keep its whole batch alive
                    self.free_bytes -= state.nbytes
            while self.free_bytes < 0:
                self.free_bytes += self.states.popitem(last=False)[1].nbytes


class Encodings:
    def __init__(self, tower: Tower, tokenizer: Tokenizer, hardware: Hardware, memory_mb: float) -> None:
        self.tower, self.tokenizer, self.hardware = tower.to(hardware.device).eval(), tokenizer, hardware
        self.store: RecentStates | StateCache = RecentStates(memory_mb * 10**6)

    def states(self, tokens: Tokens) -> Tensor:
        names = [StateCache.name_of(tokens, row) for row in range(len(tokens))]
        rows = {name: row for row, name in enumerate(names)}  # texts that differ may have the same tokens
        known = dict(zip(rows, self.store.read(list(rows)), strict=True))
        if missing := [name for name, state in known.items() if state is None]:
            new = tokens.take(np.array([rows[name] for name in missing]))
            computed = self.tower.states(new).to("cpu", self.store.dtype).split(new.lengths.tolist())
            self.store.write(missing, computed)
            known.update(zip(missing, computed, strict=True))
        with torch.autocast("cpu", enabled=False):  # under bf16, it refuses to join float16 states
            return torch.cat([known[name] for name in names]).to(self.hardware.device)  # type: ignore[misc]

    def read_ahead(self, tokens: Tokens) -> None:
        """Encode these in batches of one length, which pairs never are, if the store can keep them all."""
        needed = len(tokens.ids) * self.tower.state_width * self.store.dtype.itemsize
        if isinstance(self.store, RecentStates) and needed <= self.store.max_bytes and ranks.size() == 1:
            for _ in run_batches(
                lambda rows: self.states(tokens.take(rows)),
                tokens.lengths,
                self.hardware,
                "Encoding",
                None,
                in_pairs=True,
            ):
                pass

    def vectors(self, texts: Sequence[str], keep_states: bool) -> tuple[np.ndarray, int]:
        """Unit vectors (texts, V), and the number of texts that were cut."""
        tokens, cut = self.tokenizer.encode(texts)

        def unit_vectors(rows: np.ndarray) -> Tensor:
            batch = tokens.take(rows)
            vectors = self.tower.pooled(self.states(batch), batch)[2] if keep_states else self.tower.vectors(batch)
            return F.normalize(vectors.float(), dim=1)

        return map_rows(unit_vectors, tokens.lengths, self.hardware, "Encoding", in_pairs=True), cut
