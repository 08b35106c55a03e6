from pathlib import Path

import pytest

import nlplab
from nlplab import UserError
from nlplab.config.settings import Settings
from nlplab.data.rows import Rows
from nlplab.errors import Interrupted
from nlplab.tasks.translation.combination.ladder import steps_between
from nlplab.tasks.translation.techniques import back_translation
from nlplab.tasks.translation.techniques.plan import Node
from nlplab.tasks.translation.techniques.schedule import continued
from nlplab.tasks.translation.translator import Translator
from tests.kit import check_model, check_saved_model, read_csv
from tests.tasks.translation.parts import SAMPLE, SMALL, lines, sample, write, write_pairs

SOURCES = sample("test.zh")[:3]
SHORT = ["decode.length_ratio=1", "decode.length_extra=4", "trainer.precision=32"]
TOY = ["task=translation", "toy=true", "data.max_rows=24", *SHORT]
LADDER = ["Base", "BT", "JT", "DL", "DLDN", "AR", "ARJT"]


def stages(run):
    return {stage["name"]: stage for stage in run.info["stages"]}


def synthetic(name="bt"):
    (file,) = Path(f"outputs/cache/synthesise-{name}").glob("*/rows.arrow")
    return Rows.open(file, "").table.to_pydict()


def test_the_experiment_runs_every_stage_once_and_ends_in_the_ladder(every_parameter_learns, capsys):
    settings = ["experiment=hassan", *TOY[1:], "filter=none", "model.joint_training.rounds=1"]
    run = nlplab.run(*settings, "model.n_best=2")
    printed = capsys.readouterr()
    assert "Stages (0 of " in printed.err
    assert "ARJT" in printed.out
    ladder = read_csv(run.path / "ladder.csv")
    assert list(dict.fromkeys(row["system"] for row in ladder)) == [*LADDER, "MBR", "Combo"]
    assert float(ladder[len(LADDER) + 1]["bleu"]) == pytest.approx(run.metrics["test/bleu"]["value"])
    steps = [(row["against"], row["system"]) for row in ladder[len(LADDER) + 2 :]]
    assert steps[:5] == [("BT", "JT"), ("BT", "DL"), ("DL", "DLDN"), ("BT", "AR"), ("AR", "ARJT")]
    trained = stages(run)
    assert trained["bt-r2l"]["steps"] == trained["fit"]["steps"] + trained["bt"]["steps"]
    assert "bt-r2l-backward" in (run.path / "report.html").read_text(encoding="utf-8").partition("Trainings")[2]
    cost = {row["system"]: float(row["seconds"]) for row in ladder}
    assert 0 < cost["Base"] < cost["BT"] < cost["AR"] < cost["ARJT"] < cost["Combo"]
    check_saved_model(run, [*SOURCES[:2], ""])

    again = nlplab.run(*settings, "model.n_best=1")
    assert [name for name, stage in stages(again).items() if not stage["reused"]] == ["combination"]
    assert [line.split()[2] for line in capsys.readouterr().err.splitlines() if "to do" in line] == ["combination"]


@pytest.fixture(scope="module")
def weak(tmp_path_factory):
    """A Transformer that has much left to learn, and the settings that go on from it."""
    folder = tmp_path_factory.mktemp("weak")
    settings = [*SMALL, *SHORT, "data.max_rows=150", "decode.beam=2", f"cache.dir={folder / 'cache'}"]
    settings += ["trainer.max_epochs=16", "trainer.check_val_every_n_epoch=16", "model.average_checkpoints=1"]
    return nlplab.run(*settings, f"out={folder / 'run'}"), settings


@pytest.mark.parametrize("technique", ["bt", "dl", "ar"])
def test_each_technique_goes_on_learning(weak, technique):
    base, settings = weak
    run = nlplab.run(*settings, f"model.techniques={technique}", "model.agreement.rounds=1")
    assert stages(run)["fit"]["reused"]
    assert stages(run)[technique]["dev"]["loss"] < stages(base)["fit"]["dev"]["loss"]


def test_deliberation_continues_a_run_and_combines_with_it(weak):
    base, settings = weak
    run = nlplab.run(*settings, "model=deliberation", f"model.name={base.path}", "out=second")
    assert "fit" not in stages(run)
    loss, first_pass = stages(run)["dn"]["dev"]["loss"], stages(base)["fit"]["dev"]["loss"]
    check_model("translation/deliberation", run, SOURCES, score=-loss, beats=-first_pass)
    assert all(nlplab.load(run.path).predict(SOURCES))  # in 8 bits, where the CPU has them

    chosen = ["model=combination", f"model.runs=[{base.path},second]", "model.mira.epochs=3"]
    both = nlplab.run(*settings, *chosen, "model.features=[system,all_systems,lm,consensus,length]")
    combined, *alone = (one.metrics["dev/bleu"]["value"] for one in (both, base, run))
    check_model("translation/combination", both, SOURCES, score=combined, beats=max(alone) - 1e-9)
    assert float(read_csv(both.path / "ladder.csv")[0]["bleu"]) == pytest.approx(base.metrics["test/bleu"]["value"])
    (long,) = nlplab.load(both.path, "model.max_length=24", "model.selection=mbr").predict(["".join(SOURCES)])
    assert len(long) > 2 * len(nlplab.load(both.path).predict(SOURCES)[0])


def test_a_run_that_may_have_learnt_the_test_set_is_refused(weak):
    base, settings = weak
    chosen = [*settings, "model=combination", f"model.runs=[{base.path}]", "model.features=[system]"]
    chosen += ["model.mira.epochs=1", f"data.dev={SAMPLE / 'dev'}"]
    leaking = [*chosen, f"data.train={SAMPLE / 'test'}", f"data.test={SAMPLE / 'train'}"]
    with pytest.raises(UserError, match="may have learnt sentences of this dev or test set"):
        nlplab.run(*leaking)
    assert "may have learnt" in " ".join(nlplab.run(*leaking, "model.trust_runs=true").info["notes"])
    unseen = write_pairs(Path("unseen"), [("全新的句子。", "A wholly new sentence.")])
    same_pairs = nlplab.run(*chosen, f"data.train={SAMPLE / 'train'}", f"data.test={unseen}")
    assert "may have learnt" not in " ".join(same_pairs.info["notes"])


def test_the_control_takes_as_many_steps_as_back_translation():
    mono = write(Path("mono.en"), sample("mono.en")[:48])
    for split, count in (("train", 16), ("dev", 4), ("test", 4)):
        write_pairs(Path(split), list(zip(sample(f"{split}.zh"), sample(f"{split}.en"), strict=True))[:count])
    settings = [*TOY, "data.max_rows=48", "data.dir=.", f"data.mono.target={mono}", "optim.batch_size=8"]
    steps = [stages(nlplab.run(*settings, f"model.techniques={name}"))[name]["steps"] for name in ("bt", "more")]
    assert steps == [(3 * 16 + 48) // 8] * 2
    assert steps_between({"Base": (), "BT": ("bt",), "Control": ("more",)})[:2] == [("Base", "BT"), ("Control", "BT")]


def test_a_technique_shortens_a_warm_up_that_is_given_in_steps():
    base = Settings({"lr": 1.0, "warmup": 400, "max_steps": -1, "max_epochs": 30})
    short = continued(base, Settings({"length": 0.1, "rate": 0.2}))
    assert (short.lr, short.warmup, short.max_epochs) == (0.2, 40, 3)


def test_members_differ_and_a_pool_adds_its_best_pairs():
    features = "model.features=[backward,sentvec]"
    run = nlplab.run(*TOY, "model=combination", "task.members=2", features, "pool.required=true", "pool.keep=5")
    assert run.info["data"]["train"]["rows"] == 24 + 5
    weights = [(run.path / "model" / f"system-{n}" / "model.safetensors").read_bytes() for n in (1, 2)]
    assert weights[0] != weights[1]


def test_one_round_of_joint_training_with_one_translation_is_back_translation():
    same = ["model.joint_training.rounds=1", "model.joint_training.n_best=1", "model.joint_training.rate=1.0"]
    runs = [nlplab.run(*TOY, *same, f"model.techniques={name}") for name in ("bt", "jt")]
    assert len({(run.path / "model" / "model.safetensors").read_bytes() for run in runs}) == 1


def test_back_translation_resumes_and_never_learns_test_sentences(monkeypatch):
    texts = sample("mono.en")[:12]
    mono = write(Path("mono.en"), [*texts, "", sample("test.en")[0].upper(), "long " * 300])
    for split in ("train", "dev", "test"):
        for language in ("zh", "en"):
            write(Path(f"{split}.{language}"), lines(SAMPLE / f"{split}.{language}")[:20])
    settings = [*TOY, "data.dir=.", f"data.mono.target={mono}", "model.techniques=bt"]
    settings += ["model.back_translation.method=sample", "model.back_translation.tagged=true"]
    calls, n_best = [], Translator.n_best

    def interrupted_once(self, given, *rest):
        calls.append(given)
        if len(calls) == 2:
            raise Interrupted("stop")
        return n_best(self, given, *rest)

    monkeypatch.setattr(back_translation, "PART_LINES", 5)
    monkeypatch.setattr(Translator, "n_best", interrupted_once)
    with pytest.raises(Interrupted):
        nlplab.run(*settings)
    run = nlplab.run(*settings)
    assert calls[:4] == [texts[:5], texts[5:10], texts[5:10], texts[10:]]
    assert "Removed 3 of 15 lines" in " ".join(run.info["notes"])
    resumed = synthetic()
    assert resumed["target"] == texts
    assert all(source.startswith(back_translation.TAG) for source in resumed["source"])
    Path("outputs").rename("first")
    nlplab.run(*settings)
    assert synthetic() == resumed


def test_the_language_model_keeps_text_like_the_training_pairs():
    texts = sample("mono.en")[:6]
    mono = write(Path("text.en"), [line for text in texts for line in (text, f"Qzx vvk {len(text)} jjq.")])
    nlplab.run(*TOY, "model.techniques=bt", f"data.mono.target={mono}", "mono.keep=0.5")
    assert synthetic()["target"] == texts


def test_the_two_models_of_agreement_take_turns():
    assert [one.name for one in Node(("ar", "ar")).needs] == ["ar", "ar-answer"]
    assert [one.name for one in Node(("ar", "answer")).needs] == ["r2l", "ar"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["experiment=hassan"], r"(?s)data.train: .*wmt17.*data.mono.source: text in zh.*data.mono.target: text in en"),
        ([f"data.dir={SAMPLE}", "model.techniques=bt"], r"KEY=FILE:\n  data.mono.target: [^\n]*$"),
        ([f"data.dir={SAMPLE}", "pool.required=true"], "data.pool: more pairs"),
        (["model.techniques=[bt,dual]"], "dual is not known"),
        (["model.techniques=dn"], "model=deliberation adds it"),
        (["task.members=2"], "Add model=combination"),
        (["model=combination", "model.features=[bleu]"], "bleu is not known"),
        (["model.dual.samples=1"], "model.dual.samples=1 is not valid"),
    ],
)
def test_mistakes_are_refused_before_any_work(settings, message):
    with pytest.raises(UserError, match=message):
        nlplab.run("task=translation", *settings)
    assert not Path("outputs/cache").exists()
