"""The peer for training: an epoch of transformers' mBART at nlplab's size, in token batches, with fused AdamW."""

import argparse
import json
import random
from pathlib import Path

import compiling
import torch
import transformers
from tuning import ATTENTION, DEVICE, DTYPE

PAD, BOS, EOS = range(3)  # nlplab's texts never hold the first

Pair = list[list[int]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path, help="JSON with the pairs' ids, and the sizes")
    options = parser.parse_args(compiling.ARGUMENTS)
    saved = json.loads(options.rows.read_text(encoding="utf-8"))
    transformers.set_seed(1)

    def batches(pairs: list[Pair]) -> list[list[Pair]]:
        rest, found = sorted(pairs, key=lambda pair: -max(map(len, pair))), []
        while rest:
            count = max(1, min(saved["batch_size"], saved["batch_tokens"] // (max(map(len, rest[0])) + 1)))
            found.append(rest[:count])
            del rest[:count]
        return random.sample(found, len(found))

    def tensor(rows: list[list[int]]) -> torch.Tensor:
        longest = max(map(len, rows))
        return torch.tensor([row + [PAD] * (longest - len(row)) for row in rows], device=DEVICE)

    def loss(batch: list[Pair], smoothing: float) -> torch.Tensor:
        source, target = tensor([[*ids, EOS] for ids, _ in batch]), tensor([[BOS, *ids, EOS] for _, ids in batch])
        with torch.autocast(DEVICE.type, DTYPE, enabled=torch.float32 != DTYPE):
            logits = model(source, source != PAD, decoder_input_ids=target[:, :-1], use_cache=False).logits
        labels, ignoring = target[:, 1:].flatten(), {"ignore_index": PAD, "label_smoothing": smoothing}
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1).float(), labels, **ignoring)

    sizes = {"attention_heads": saved["heads"], "ffn_dim": saved["feed_forward"]}
    config = transformers.MBartConfig(
        vocab_size=saved["target_size"],
        d_model=saved["width"],
        **{f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()},
        **{name: saved[name] for name in ("encoder_layers", "decoder_layers", "dropout")},
        activation_function="relu",
        scale_embedding=True,
        pad_token_id=PAD,
        attn_implementation=ATTENTION,
    )
    model = transformers.MBartForConditionalGeneration(config)
    source_table = torch.nn.Embedding(saved["source_size"], saved["width"])
    model.model.encoder.embed_tokens.weight = torch.nn.init.normal_(source_table.weight, std=config.init_std)
    model.to(DEVICE)
    compiling.for_training(model)
    optimizer = torch.optim.AdamW(model.parameters(), 1.5e-3, (0.9, 0.98), fused=True)
    plan, clock = batches(saved["train"]), compiling.Clock()
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, len(plan) // 10, len(plan))
    for batch in plan:
        clock.on_step_begin()
        loss(batch, 0.1).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        clock.on_step_end()
    model.eval()
    with torch.no_grad(), torch.compiler.set_stance("force_eager"):
        dev_loss = loss(saved["dev"], 0.0).item()
    print(json.dumps({"seconds": clock.seconds(), "loss": dev_loss}))


if __name__ == "__main__":
    main()
