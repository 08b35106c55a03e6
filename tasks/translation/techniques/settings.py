"""Which techniques a command asks for, and whether it has all that they need. No torch, so mistakes show at once."""

from nlplab.config.settings import Settings, as_list
from nlplab.errors import UserError, suggest

from ..filtering.ngram import MAX_ORDER

Chain = tuple[str, ...]  # techniques, in the order in which they are applied to Base

TECHNIQUES = {
    "bt": "back-translation",
    "jt": "joint training",
    "dul": "dual unsupervised learning",
    "dsl": "dual supervised learning",
    "dl": "dual learning",
    "r2l": "right to left",
    "ar": "agreement regularisation",
    "dn": "deliberation",
    "more": "more steps alone, as a control",
}
DUAL = ("dul", "dsl", "dl")
FEATURES = (
    *("system", "all_systems", "lm", "r2l", "backward"),
    *("sentvec", "r2l_similarity", "round_trip", "consensus", "length"),
)
COMBINED_ROWS = ("Combo", "MIRA", "MBR")
SELECTIONS = ("mira", "mbr")
POOL_METHODS = ("cross_entropy", "sentvec")
WHERE = {
    "data.train": "parallel text. data=wmt17 downloads the study's; the originals are at statmt.org/wmt17",
    "data.mono.source": "text in {source}, one sentence a line, such as News Crawl from data.statmt.org/news-crawl",
    "data.mono.target": "text in {target}, one sentence a line, such as News Crawl from data.statmt.org/news-crawl",
    "data.pool": "more pairs to select from, such as the United Nations corpus from statmt.org/wmt17",
}


def chains(config: Settings) -> dict[str, Chain]:
    """The systems that the model trains, by name."""
    model = config.model
    if "techniques" not in model:
        return {}
    common = tuple(map(str, model.techniques))
    if model.kind == "combination":
        systems = model.systems or ({} if model.runs else {"+".join(common).upper() or "Base": []})
        return {str(name): (*common, *map(str, as_list(own))) for name, own in systems.items()}
    return {model.kind: (*common, "dn") if model.kind == "deliberation" else common}


def mono_sides(config: Settings) -> list[str]:
    """The languages in which text is needed."""
    needed = set()
    for chain in chains(config).values():
        for place, technique in enumerate(chain):
            mirrored = {"bt", "jt", *DUAL} & set(chain[place + 1 :])  # a later step needs this one in both directions
            if technique in ("jt", "dul", "dl") or (technique == "bt" and mirrored):
                needed |= {"source", "target"}
            elif technique == "bt":
                needed.add("target")
            elif technique == "more" and (config.data.mono.target or uses_sample(config)):
                needed.add("target")  # its size says how long back-translation would train
    return sorted(needed)


def uses_sample(config: Settings) -> bool:
    data = config.data
    return data.kind != "hub" and not any(data[key] for key in ("dir", "train", "dev", "test"))


def check_training(config: Settings) -> None:
    config.check_range("task.members", 1, 100, whole=True)
    if config.task.members > 1 and config.model.kind != "combination":
        raise UserError("task.members trains several models to combine. Add model=combination.")
    config.check_range("mono.keep", 1e-9)
    config.check_range("pool.keep", 1e-9)
    config.check_choice("pool.method", POOL_METHODS)
    if "techniques" in config.model:
        _check_chains(config)
        _check_values(config)
    if config.model.kind == "combination":
        _check_combination(config)
    _check_inputs(config)


def _check_inputs(config: Settings) -> None:
    needed = [f"data.mono.{side}" for side in mono_sides(config)] + ["data.pool"] * config.pool.required
    missing = [key for key in needed if not config.at(key)]
    if uses_sample(config):
        missing = [] if config.task.allow_sample else ["data.train", *missing]
    if missing:
        lines = "".join(f"\n  {key}: {WHERE[key].format(**config.task)}" for key in missing)
        raise UserError(f"This training needs inputs that were not given. Add each as KEY=FILE:{lines}")


def _check_chains(config: Settings) -> None:
    for chain in chains(config).values():
        for technique in chain:
            if technique not in TECHNIQUES:
                raise UserError(f"The technique {technique} is not known. {suggest(technique, TECHNIQUES)}")
        if "dn" in chain[:-1] or ("dn" in chain and config.model.kind == "transformer"):
            raise UserError("dn comes last, and model=deliberation adds it. Leave it out of model.techniques.")


def _check_values(config: Settings) -> None:
    for section in ("back_translation", "joint_training", "dual", "agreement", "deliberation"):
        for key in ("length", "rate"):
            config.check_range(f"model.{section}.{key}", 1e-6)
    for section in ("back_translation", "agreement"):
        config.check_choice(f"model.{section}.method", ("beam", "greedy", "sample"))
    counts = ("back_translation.beam", "joint_training.rounds", "joint_training.n_best", "agreement.rounds")
    for key in (*counts, "agreement.samples", "deliberation.draft_beam"):
        config.check_range(f"model.{key}", 1, 100, whole=True)
    config.check_range("model.dual.samples", 2, 100, whole=True)  # the reward of one is judged by the others'
    config.check_choice("model.dual.method", ("beam", "sample"))
    config.check_range("model.dual.lm_weight", 0, 1)
    config.check_range("model.dual.lm_order", 1, MAX_ORDER, whole=True)
    for key in ("back_translation.ratio", "dual.mono_share", "agreement.clip"):
        config.check_range(f"model.{key}", 1e-3)
    for key in ("dual.duality_weight", "agreement.weight", "deliberation.policy_weight", "deliberation.first_weight"):
        config.check_range(f"model.{key}", 0)


def _check_combination(config: Settings) -> None:
    model = config.model
    if taken := {*chains(config), *map(str, model.runs)} & set(COMBINED_ROWS):
        raise UserError(f"{min(taken)} is a row that the ladder adds itself. Give that system or run another name.")
    config.check_choice("model.selection", SELECTIONS)
    config.check_range("model.n_best", 1, 1000, whole=True)
    config.check_range("model.lm_order", 1, MAX_ORDER, whole=True)
    config.check_range("model.sentvec_pairs", 1, whole=True)
    config.check_range("model.mira.epochs", 1, whole=True)
    config.check_range("model.mira.cap", 1e-9)
    config.check_range("model.mira.decay", 0, 1)
    for feature in model.features:
        if feature not in FEATURES:
            raise UserError(f"model.features: {feature} is not known. {suggest(feature, FEATURES)}")
