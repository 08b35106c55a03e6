"""Beam 8 on one set of weights: in nlplab, in transformers' generate, or in CTranslate2. Loading is not timed."""

import argparse
import json
import math
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from tuning import best_attention

from nlplab.config.command import Command
from nlplab.config.compose import compose
from nlplab.data.streams import read_lines
from nlplab.data.tokens import Tokens
from nlplab.hardware import Hardware
from nlplab.tasks.translation.bpe import BOS, EOS, UNK, Bpe
from nlplab.tasks.translation.export import write_ctranslate2
from nlplab.tasks.translation.languages import Language
from nlplab.tasks.translation.network import TransformerNetwork, sinusoids
from nlplab.tasks.translation.search import Search
from nlplab.tasks.translation.translator import Translator

FIXED_LENGTH, BATCH = 30, 64


class Numbers:
    """A vocabulary for random weights: a text is its ids."""

    key = "numbers"

    def encode(self, texts: list[str], side: str) -> Tokens:
        return Tokens.of([[*map(int, text.split()), EOS] for text in texts])

    def decode(self, rows: list[list[int]]) -> list[str]:
        return [" ".join(map(str, row)) for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "engine",
        choices=["nlplab", "no-margin", "no-margin-fp32", "generate", "ctranslate2-int8", "ctranslate2-int8-parallel"],
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("--input", type=Path)
    parser.add_argument("--random", type=int, help="this many random sentences, each decoded to a fixed length")
    options = parser.parse_args()
    overrides = ["task=translation", *["trainer.precision=32-true"] * options.engine.endswith("fp32")]
    overrides += ["decode.margin=null"] * options.engine.startswith("no-margin")
    overrides += ["decode.length_ratio=0", f"decode.length_extra={FIXED_LENGTH}"] * bool(options.random)
    config = compose(Command.parse(overrides))
    hardware, search = Hardware.choose(config.trainer), Search(**config.decode)
    network = TransformerNetwork.load(options.model).eval()
    if options.random:
        ids = np.random.default_rng(0).integers(3, 30_000, (options.random, FIXED_LENGTH - 1))
        vocabulary, lines = Numbers(), Numbers().decode(ids.tolist())
    else:
        vocabulary, lines = Bpe.load(options.model), list(read_lines(options.input))

    if options.engine.startswith(("nlplab", "no-margin")):
        translator = Translator([network.to(hardware.device)], vocabulary, Language("en"), 256, hardware)

        def translate(lines: list[str]) -> list[str]:
            return translator.translate(lines, search)
    else:
        workers = torch.get_num_threads() if options.engine.endswith("parallel") else 1  # a batch on each core
        engine = (
            generate(network, hardware) if options.engine == "generate" else ctranslate2(network, hardware, workers)
        )

        def translate(lines: list[str]) -> list[str]:
            tokens = vocabulary.encode(lines, "source")
            order, size = np.argsort(tokens.lengths, kind="stable"), min(BATCH, math.ceil(len(lines) / workers))
            batches = [tokens.take(rows) for rows in np.split(order, range(size, len(order), size))]
            with ThreadPoolExecutor(workers) as pool:
                run = pool.map if workers > 1 else map
                found = run(lambda batch: engine(batch, int(search.limits(batch.lengths).max())), batches)
                outputs = vocabulary.decode([row for rows in found for row in rows])
            return [outputs[place] for place in np.argsort(order)]

    translate(lines[:1])  # whatever is set up on first use is loading
    start = time.perf_counter()
    outputs = translate(lines)
    print(json.dumps({"seconds": time.perf_counter() - start, "outputs": outputs}))


def ctranslate2(
    network: TransformerNetwork, hardware: Hardware, workers: int
) -> Callable[[Tokens, int], list[list[int]]]:
    from ctranslate2 import Translator

    sizes = {side: len(network.embedding(side)) for side in ("source", "target")}
    pieces = {side: ["<unk>", "<s>", "</s>", *map(str, range(3, size))] for side, size in sizes.items()}
    numbers = {piece: number for number, piece in enumerate(pieces["target"])}
    with tempfile.TemporaryDirectory() as folder:
        write_ctranslate2(network, pieces, Path(folder))
        threads = {"inter_threads": workers, "intra_threads": torch.get_num_threads() // workers}
        model = Translator(folder, hardware.device.type, compute_type="int8", **threads)

    def run(batch: Tokens, limit: int) -> list[list[int]]:
        sources = [list(map(str, batch.row(row)[:-1])) for row in range(len(batch))]
        results = model.translate_batch(sources, beam_size=8, max_decoding_length=limit)
        return [[numbers[piece] for piece in result.hypotheses[0]] for result in results]

    return run


def generate(network: TransformerNetwork, hardware: Hardware) -> Callable[[Tokens, int], list[list[int]]]:
    """Pegasus is the same architecture under other names."""
    from transformers import PegasusConfig, PegasusForConditionalGeneration

    shape, sizes = network.shape, {"scale_embedding": True, "activation_function": "relu", "tie_word_embeddings": False}
    for stack in ("encoder", "decoder"):
        sizes |= {f"{stack}_layers": len(getattr(network, stack)), f"{stack}_attention_heads": shape.heads}
    ids = {"pad_token_id": UNK, "decoder_start_token_id": BOS, "eos_token_id": EOS, "forced_eos_token_id": None}
    model = PegasusForConditionalGeneration(
        PegasusConfig(vocab_size=shape.target_size, d_model=shape.width, **sizes, **ids)
    )
    model.lm_head.weight, model.final_logits_bias = network.output.weight, network.output.bias.data[None]
    for name, side in (("encoder", "source"), ("decoder", "target")):
        stack = getattr(model.model, name)
        stack.embed_tokens = torch.nn.Embedding.from_pretrained(network.embedding(side))
        stack.embed_positions.weight.data = sinusoids(torch.arange(1024), shape.width)
        stack.layer_norm = getattr(network, f"{name}_norm")
        for theirs, ours in zip(stack.layers, getattr(network, name), strict=True):
            theirs.final_layer_norm, theirs.fc1, theirs.fc2 = ours.feed_forward.children()
            for attention, own in (("self_attn", "attention"), ("encoder_attn", "cross_attention")):
                if hasattr(ours, own):
                    (norm, *fused, mix), block = getattr(ours, own).children(), getattr(theirs, attention)
                    setattr(theirs, f"{attention}_layer_norm", norm)
                    block.out_proj = mix
                    for kind in ("weight", "bias"):
                        parts = torch.cat([getattr(linear, kind).data for linear in fused]).chunk(3)
                        for linear, part in zip((block.q_proj, block.k_proj, block.v_proj), parts, strict=True):
                            getattr(linear, kind).data = part
    model.eval().to(hardware.device, hardware.dtype).set_attn_implementation(best_attention(hardware.device))

    def run(batch: Tokens, limit: int) -> list[list[int]]:
        source, mask = (torch.from_numpy(array).to(hardware.device) for array in batch.padded(UNK))
        return model.generate(source, attention_mask=mask, num_beams=8, max_new_tokens=limit).tolist()

    return run


if __name__ == "__main__":
    main()
