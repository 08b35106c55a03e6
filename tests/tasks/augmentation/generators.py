"""Tiny random models of each kind that an augmenter takes, and a tiny WordNet."""

import string

import torch

SYNSETS = {"noun": ["parcel package bundle", "order purchase", "card charge_plate"], "verb": ["send mail post"]}
SYNSETS |= {"adj": ["wrong incorrect(p)"], "adv": ["twice doubly"]}


def byte_pairs(texts, special):
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = [*string.ascii_letters, *string.digits, *string.punctuation, "Ċ", "ĉ"]  # the last are \n and \t
    trainer = trainers.BpeTrainer(vocab_size=1200, special_tokens=special, initial_alphabet=alphabet)
    backend.train_from_iterator([f" {text}" for text in texts], trainer)
    return backend


def save_generators(root, texts):
    import transformers as hf
    from tokenizers import processors

    backend = byte_pairs(texts, ["<s>", "<pad>", "</s>", "<unk>", "<mask>"])
    ends = {"bos_token": "<s>", "eos_token": "</s>"}
    causal = hf.PreTrainedTokenizerFast(tokenizer_object=backend, **ends)
    causal.chat_template = "{% for m in messages %}<s>{{ m.content }}</s>{% endfor %}<s>"
    causal.save_pretrained(root / "gpt2")
    backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    framed = hf.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>", mask_token="<mask>", **ends)
    shared = {"vocab_size": len(framed), "bos_token_id": 0, "eos_token_id": 2}
    halves = {"layers": 1, "attention_heads": 2, "ffn_dim": 64}
    bart = {f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in halves.items()}
    roberta = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    torch.manual_seed(0)
    hf.GPT2LMHeadModel(hf.GPT2Config(n_embd=48, n_layer=1, n_head=2, **shared)).save_pretrained(root / "gpt2")
    hf.BartForConditionalGeneration(hf.BartConfig(d_model=48, **bart, **shared)).save_pretrained(root / "bart")
    hf.RobertaForMaskedLM(hf.RobertaConfig(type_vocab_size=1, **roberta, **shared)).save_pretrained(root / "roberta")
    for name in ("bart", "roberta"):
        framed.save_pretrained(root / name)


def save_wordnet(folder):
    folder.mkdir()
    for part, synsets in SYNSETS.items():
        lines = ["  1 The licence comes first."]
        for words in map(str.split, synsets):
            lines.append(f"00001740 00 n {len(words):02x} {' '.join(f'{word} 0' for word in words)} 000 | a gloss")
        (folder / f"data.{part}").write_text("\n".join(lines), encoding="ascii")
