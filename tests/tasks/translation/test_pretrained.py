import io
import json
import string

import numpy as np
import pytest
import sentencepiece
import torch

import nlplab
from nlplab import UserError
from tests.kit import check_model
from tests.tasks.translation.parts import sample

SOURCES, TARGETS = sample("test.zh")[:5], sample("test.en")[:5]
SIZES = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64}
SIZES |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "max_position_embeddings": 96, "init_std": 0.15}
SIZES |= {"encoder_layerdrop": 0.0, "decoder_layerdrop": 0.0, "scale_embedding": True}
NLLB_CODES = ["model.source_code=zho_Hans", "model.target_code=eng_Latn"]
COMMON = ["task=translation", "model=pretrained", "trainer.precision=32", "report.resamples=50", "data.max_rows=40"]


def marian(folder):
    from transformers import MarianConfig, MarianMTModel, MarianTokenizer

    pieces = ["</s>", "<unk>"]
    for side, language in (("source", "zh"), ("target", "en")):
        model, options = io.BytesIO(), {"vocab_size": 150, "hard_vocab_limit": False, "minloglevel": 2}
        texts = iter(sample(f"train.{language}")[:300])
        sentencepiece.SentencePieceTrainer.train(sentence_iterator=texts, model_writer=model, **options)
        (folder / f"{side}.spm").write_bytes(model.getvalue())
        processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
        pieces += processor.id_to_piece(list(range(3, len(processor))))
    vocabulary = {piece: index for index, piece in enumerate(dict.fromkeys([*pieces, "<pad>"]))}
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    tokenizer = MarianTokenizer(*(str(folder / name) for name in ("source.spm", "target.spm", "vocab.json")))
    pad = vocabulary["<pad>"]
    config = MarianConfig(vocab_size=len(vocabulary), pad_token_id=pad, decoder_start_token_id=pad, **SIZES)
    return tokenizer, MarianMTModel(config)


def nllb(folder):
    from transformers import M2M100Config, M2M100ForConditionalGeneration, NllbTokenizer

    characters = sorted(set("".join(sample("train.zh")) + string.ascii_letters + "▁.?"))
    vocabulary = {token: index for index, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", *characters])}
    tokenizer = NllbTokenizer(vocabulary, extra_special_tokens=["zho_Hans", "eng_Latn", "fra_Latn"])
    return tokenizer, M2M100ForConditionalGeneration(M2M100Config(vocab_size=len(tokenizer), **SIZES))


@pytest.fixture(scope="module", params=[marian, nllb])
def settings(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stock")
    torch.manual_seed(0)
    for part in request.param(folder):
        part.save_pretrained(folder / "model")
    return [*COMMON, f"model.name={folder / 'model'}", *NLLB_CODES * (request.param is nllb), "decode.beam=2"]


def test_it_fine_tunes_and_agrees_with_transformers(settings):
    run = nlplab.run(
        *settings, "optim.lr=1e-2", "optim.batch_size=8", "trainer.max_epochs=6", "trainer.check_val_every_n_epoch=6"
    )
    before = nlplab.load(nlplab.run(*settings, "model.fine_tune=false").path, "trainer.precision=32")
    model = nlplab.load(run.path, "trainer.precision=32", "decode.method=greedy")
    tuned, untuned = (one.score(SOURCES, TARGETS).mean() for one in (model, before))
    check_model("translation/pretrained", run, [*SOURCES[:3], ""], score=tuned, beats=0.7 * untuned)

    (network,), vocabulary = model.translator.networks, model.translator.vocabulary
    for source, target in zip(SOURCES, TARGETS, strict=True):
        batch = vocabulary.tokenizer(source, text_target=target, return_tensors="pt")
        logs = network.model(**batch).logits[0].log_softmax(1).gather(1, batch["labels"].T)[len(vocabulary.opening) :]
        assert model.score([source], [target])[0] == pytest.approx(logs.sum().item(), abs=1e-3)
        limit = int(model.search.limits(np.array([batch["input_ids"].shape[1]]))[0]) - 1
        options = {"max_new_tokens": limit, "min_new_tokens": 1, "forced_eos_token_id": None, "num_beams": 1}
        ids = network.model.generate(batch["input_ids"], decoder_input_ids=network.openings(1), **options)
        assert model.predict([source]) == [vocabulary.decode(ids.tolist())[0].strip()]

    ctranslate2 = pytest.importorskip("ctranslate2")
    exported = ctranslate2.Translator(str(nlplab.run("mode=export", f"run={run.path}", "out=exported").path))
    tokens = vocabulary.tokenizer.convert_ids_to_tokens
    source, target = (
        vocabulary.encode([text], side).ids.tolist() for text, side in ((SOURCES[0], "source"), (TARGETS[0], "target"))
    )
    (scored,) = exported.score_batch([tokens(source)], [tokens(vocabulary.opening + target[:-1])])
    assert sum(scored.log_probs[len(vocabulary.opening) :]) == pytest.approx(model.score(SOURCES, TARGETS)[0], rel=0.02)


def test_a_multilingual_model_needs_its_own_language_codes(tmp_path):
    for part in nllb(tmp_path):
        part.save_pretrained(tmp_path / "model")
    with pytest.raises(UserError, match=r"model\.source_code=zh is not one of"):
        nlplab.run(*COMMON, f"model.name={tmp_path / 'model'}")
    (tmp_path / "model" / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(UserError, match="is a bert model"):
        nlplab.run(*COMMON, f"model.name={tmp_path / 'model'}")
