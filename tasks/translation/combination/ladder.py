"""The ladder: each system and their combination on one test set, with intervals, paired tests and costs."""

from collections.abc import Mapping, Sequence

from nlplab.reports.sections import Intervals, Table
from nlplab.reports.terminal import duration
from nlplab.stages import Stage
from nlplab.stats.bootstrap import with_intervals
from nlplab.stats.paired import Pair, compare_systems
from nlplab.stats.scorer import Scorer

from ..metrics import dev_bleu
from ..techniques.settings import Chain

COMBO = "Combo"
HEADER = ("system", "bleu", "low", "high", "chrf", "against", "gain", "gain_low", "gain_high", "p", "seconds")
_BLEU = "{bleu:.2f} [{low:.2f}, {high:.2f}]"
CAPTION = (
    "On test, with 95% bootstrap intervals. p is Holm-corrected within each table, and does not cover the noise of "
    "training. Cost is the time of all stages behind a row."
)
STEPS_CAPTION = (
    "A system against the one that has one technique fewer, back-translation against as much training without it, "
    "and the combination against the system that is best on test."
)


def steps_between(chains: Mapping[str, Chain]) -> list[Pair]:
    """Each system after the one that lacks one of its techniques, and after its control."""
    names, pairs = {chain: name for name, chain in reversed(list(chains.items()))}, list[Pair]()
    for name, chain in chains.items():
        shorter = [chain[:place] + chain[place + 1 :] for place in reversed(range(len(chain)))]
        rivals = [one for one in shorter if one in names][:1] + [(*chain[:-1], "more")] * (chain[-1:] == ("bt",))
        pairs += [(names[one], name) for one in rivals if one in names]
    return pairs


def ladder_rows(
    scorers: Mapping[str, Scorer], seconds: Mapping[str, float], singles: int, steps: Sequence[Pair], resamples: int
) -> list[dict]:
    """Dicts of HEADER's keys: every row against the first, then `steps`. The first `singles` rows were combined."""
    first, *others = names = list(scorers)
    metrics = {name: with_intervals(scorer, resamples) for name, scorer in scorers.items()}
    best = max(names[:singles], key=lambda name: metrics[name]["bleu"]["value"])
    families = [(first, name) for name in others], [pair for pair in (*steps, (best, COMBO)) if pair[0] != first]
    systems = {name: [one] for name, one in scorers.items()}
    tests = [test for pairs in families if pairs for test in compare_systems(systems, ["bleu"], resamples, pairs=pairs)]
    rows = []
    for name, test in [(first, None), *((test.b, test) for test in tests)]:
        own = [metrics[name]["bleu"][end] for end in ("value", "low", "high")]
        gain = [test.a, test.difference, test.low, test.high, test.p] if test else [None] * 5
        rows.append(dict(zip(HEADER, [name, *own, metrics[name]["chrf"]["value"], *gain, seconds[name]], strict=True)))
    return rows


def ladder_sections(rows: list[dict]) -> list[Table | Intervals]:
    first = rows[0]["system"]
    rungs = [row for row in rows if row["against"] in (None, first)]
    body = [
        [row["system"], _BLEU.format(**row), f"{row['chrf']:.2f}", *_test(row), duration(row["seconds"])]
        for row in rungs
    ]
    bars = [(row["system"], row["gain"], row["gain_low"], row["gain_high"]) for row in rungs[1:]]
    steps = [[row["system"], row["against"], *_test(row)] for row in rows[len(rungs) :]]
    return [
        Table("Ladder", ["system", "BLEU", "chrF", f"gain on {first}", "p", "cost"], body, caption=CAPTION),
        *[Table("What each step adds", ["system", "against", "gain", "p"], steps, caption=STEPS_CAPTION)] * bool(steps),
        Intervals(f"Gain on {first}", "test BLEU, with the paired 95% interval", bars, reference=0),
    ]


def trainings_section(stages: Sequence[Stage]) -> Table:
    rows = [
        [stage.name, stage.info["steps"], stage.info["best_step"], f"{score:.2f}", duration(stage.seconds)]
        for stage in stages
        if (score := dev_bleu(stage.info)) is not None
    ]
    caption = (
        "fit is Base, and names list the techniques in order. Dev BLEU is of greedy search, and a backward model's is "
        "in the other language. One whose best step is its last might have gained from more."
    )
    return Table("Trainings", ["model", "steps", "best step", "dev BLEU", "time"], rows, caption=caption)


def _test(row: dict) -> list[str]:
    if row["against"] is None:
        return ["", ""]
    p = "< 0.001" if row["p"] < 0.001 else f"{row['p']:.3f}"
    return ["{gain:+.2f} [{gain_low:+.2f}, {gain_high:+.2f}]".format(**row), p]
