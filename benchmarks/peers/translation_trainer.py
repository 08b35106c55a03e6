"""The peer for training: transformers' mBART at the laptop size, with token batches and fused AdamW."""

import argparse
import io
import json
import random
import time
from pathlib import Path

import sacrebleu
import sentencepiece
import torch
import transformers
from tuning import best_attention

from nlplab.data.streams import read_lines
from nlplab.hardware import Hardware, best_precision

PAD, BOS, EOS, UNK = range(4)
VOCABULARY, BATCH_TOKENS, TEST_BATCH = 8000, 2048, 64
WARM_STEPS = 10  # left out of a projection, as they are slow


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--steps", type=int, help="stop after these, and project the whole training's time")
    parser.add_argument("--attention", choices=["sdpa", "eager"], help="unset: the faster on this hardware")
    options = parser.parse_args()
    transformers.set_seed(1)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    hardware = Hardware(device, best_precision(device))
    text = {f"{s}.{x}": list(read_lines(options.data / f"{s}.{x}")) for s in ("train", "test") for x in ("zh", "en")}

    proto, ids = io.BytesIO(), {"pad_id": PAD, "bos_id": BOS, "eos_id": EOS, "unk_id": UNK}
    settings = {"model_type": "bpe", "vocab_size": VOCABULARY, "hard_vocab_limit": False, "minloglevel": 2}
    both = iter(text["train.zh"] + text["train.en"])
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=both, model_writer=proto, **ids, **settings)
    bpe = sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue())
    sources, targets = (bpe.encode(text[name], add_eos=True) for name in ("train.zh", "train.en"))
    lengths = [max(len(source), len(target)) for source, target in zip(sources, targets, strict=True)]

    def tensor(rows: list[list[int]]) -> torch.Tensor:
        longest = max(map(len, rows))
        return torch.tensor([row + [PAD] * (longest - len(row)) for row in rows], device=device)

    def plan() -> list[list[int]]:
        order, batches = sorted(random.sample(range(len(lengths)), len(lengths)), key=lambda row: -lengths[row]), []
        while order:
            count = max(1, BATCH_TOKENS // lengths[order[0]])
            batches.append(order[:count])
            del order[:count]
        return random.sample(batches, len(batches))

    sizes = {"layers": 3, "attention_heads": 4, "ffn_dim": 1024}
    config = transformers.MBartConfig(
        vocab_size=len(bpe),
        d_model=256,
        **{f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()},
        scale_embedding=True,
        max_position_embeddings=512,
        pad_token_id=PAD,
        bos_token_id=BOS,
        eos_token_id=EOS,
        decoder_start_token_id=BOS,
        forced_eos_token_id=None,
    )
    model = transformers.MBartForConditionalGeneration(config).to(device)
    model.set_attn_implementation(options.attention or best_attention(device))
    optimizer = torch.optim.AdamW(model.parameters(), 1.5e-3, (0.9, 0.98), fused=True)
    batches = [rows for _ in range(options.epochs) for rows in plan()]
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, 300, len(batches))
    criterion = torch.nn.CrossEntropyLoss(ignore_index=PAD, label_smoothing=0.1)
    start = time.perf_counter()
    for step, rows in enumerate(batches[: options.steps]):
        if options.steps and step == WARM_STEPS:
            start = time.perf_counter()
        source, target = tensor([sources[row] for row in rows]), tensor([[BOS, *targets[row]] for row in rows])
        with hardware.autocast():
            logits = model(source, source != PAD, decoder_input_ids=target[:, :-1], use_cache=False).logits
        criterion(logits.flatten(0, 1).float(), target[:, 1:].flatten()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    if device.type == "cuda":
        torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    if options.steps:
        tokens = [sum(lengths[row] for row in rows) for rows in batches]
        print(json.dumps({"seconds": seconds * sum(tokens) / sum(tokens[WARM_STEPS : options.steps])}))
        return

    model.eval().to(hardware.dtype)
    test = sorted(zip(bpe.encode(text["test.zh"], add_eos=True), text["test.en"], strict=True), key=lambda p: len(p[0]))
    outputs = []
    for first in range(0, len(test), TEST_BATCH):
        source = tensor([row for row, _ in test[first : first + TEST_BATCH]])
        search = {"num_beams": 8, "max_new_tokens": 2 * source.shape[1] + 10}
        outputs += bpe.decode(model.generate(source, attention_mask=source != PAD, **search).tolist())
    print(json.dumps({"seconds": seconds, "bleu": sacrebleu.corpus_bleu(outputs, [[en for _, en in test]]).score}))


if __name__ == "__main__":
    main()
