"""Decoding with transformers' `generate`: in batches by length, seeded, and by our settings alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nlplab.config.settings import Settings
from nlplab.data.tokens import Tokens
from nlplab.hardware import Hardware, on_device
from nlplab.inference import map_rows
from nlplab.pretrained import Pretrained

DECODING_TOKENS = {"cpu": 4096, "mps": 8192, "cuda": 32768}  # a step has one new token a row, so batches must be wide


def load_decoder(pretrained: Pretrained, auto_class: Any) -> Any:
    """Of the checkpoint's own decoding settings only the token ids stay, so that ours are all that apply."""
    from transformers import GenerationConfig

    model = pretrained.load(auto_class, dtype=torch.float32)
    kept = ("decoder_start_token_id", "bos_token_id", "eos_token_id", "pad_token_id", "bad_words_ids")
    model.generation_config = GenerationConfig(**{key: getattr(model.generation_config, key, None) for key in kept})
    return model


def sampling(settings: Settings) -> dict[str, Any]:
    """Nucleus sampling, without the library's default of top-k 50."""
    return {"do_sample": True, "top_k": 0, "top_p": settings.top_p, "temperature": float(settings.temperature)}


def padded(rows: Sequence[Sequence[int]], fill: int, device: torch.device, left: bool = False) -> tuple[Tensor, Tensor]:
    """Ids and their mask, (rows, longest)."""
    arrays = Tokens.of([row[::-1] for row in rows] if left else rows).padded(fill)
    ids, mask = (on_device(array, device).long() for array in arrays)
    return (ids.flip(1), mask.flip(1)) if left else (ids, mask)


def generate(
    model: Any,
    hardware: Hardware,
    prompts: Sequence[Sequence[int]],
    random: np.random.Generator,
    starts: Sequence[Sequence[int]] | None = None,
    **options: Any,
) -> list[list[int]]:
    """The ids that follow each prompt; for an encoder-decoder, that follow `starts`, which are all of one length."""
    config, causal, seed = model.generation_config, not model.config.is_encoder_decoder, int(random.integers(2**62))
    stops = np.atleast_1d(options.get("eos_token_id", config.eos_token_id)).tolist()
    fill = stops[0] if config.pad_token_id is None else config.pad_token_id
    model.to(hardware.device).eval()

    def batch(rows: np.ndarray) -> list[list[int]]:
        ids, mask = padded([prompts[row] for row in rows], fill, hardware.device, left=causal)
        forced = {"decoder_input_ids": ids.new_tensor([starts[row] for row in rows])} if starts else {}
        # `generate` takes no generator of its own, so the global one is borrowed and put back.
        with torch.random.fork_rng([hardware.device] if hardware.device.type == "cuda" else []):
            torch.manual_seed(seed + int(rows[0]))
            output = model.generate(ids, attention_mask=mask, pad_token_id=fill, **forced, **options)
        given = ids.shape[1] if causal else len(starts[0]) if starts else 1
        return [_until(row, set(stops)) for row in output[:, given:].tolist()]

    cost = (np.array([len(prompt) for prompt in prompts]) + options["max_new_tokens"]) * options.get("num_beams", 1)
    return map_rows(batch, cost, hardware, "Generating", DECODING_TOKENS[hardware.device.type])


def _until(ids: list[int], stops: set[int]) -> list[int]:
    """Up to and with the first stop."""
    return ids[: next((place + 1 for place, token in enumerate(ids) if token in stops), len(ids))]


def text_of(tokenizer: Any, ids: Sequence[int]) -> str:
    return tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
