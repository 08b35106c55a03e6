import pytest

import nlplab
from nlplab import UserError
from tests.kit import check_model


def test_it_learns_and_ignores_the_order(quick, sample, easy_data):
    run = nlplab.run(
        *quick, "model=cross_encoder", *easy_data, "trainer.max_epochs=6", "optim.lr=5e-3", "model.max_length=40"
    )
    pairs = [(row["question1"], row["question2"]) for row in sample["test"][:6]] + [("", "Why?"), ("why " * 99, "how")]
    check_model("pairs/cross_encoder", run, pairs, score=run.metrics["dev/auc"]["value"], beats=0.95)
    both, one = (nlplab.load(run.path, f"model.both_orders={value}") for value in ("true", "false"))
    for model in (both, one):
        assert model.predict([pair[::-1] for pair in pairs]) == model.predict(pairs)
    assert both.predict(pairs) != one.predict(pairs)

    tokens, cut = both.tokenizer.encode(["how long"], ["why " * 99])
    assert (cut, tokens.second[0], tokens.lengths[0]) == (1, 4, 40)  # the longer question is the one cut
    with pytest.raises(UserError, match="encodes texts one by one"):
        nlplab.run("mode=dedupe", f"run={run.path}", "input=-")
