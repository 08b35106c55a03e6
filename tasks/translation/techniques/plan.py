"""The models of a pipeline as a graph, and a table of which are trained already."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nlplab import ranks
from nlplab.cache import Cache
from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.reports import terminal

from .settings import DUAL, TECHNIQUES, Chain

ANSWER = "answer"  # the helper's turn in agreement regularisation


@dataclass(frozen=True)
class Node:
    """One model. Each round of joint training or agreement is a step of its chain."""

    chain: Chain = ()
    backward: bool = False  # it translates from the target language to the source language
    member: int = 0

    @classmethod
    def of(cls, chain: Chain, model: Settings, member: int = 0) -> Node:
        rounds = {"jt": model.joint_training.rounds, "ar": model.agreement.rounds}
        return cls(tuple(step for step in chain for _ in range(rounds.get(step, 1))), member=member)

    @property
    def step(self) -> str | None:
        return self.chain[-1] if self.chain else None

    @property
    def before(self) -> Node:
        return replace(self, chain=self.chain[:-1])

    @property
    def mirror(self) -> Node:
        return replace(self, backward=not self.backward)

    @property
    def partner(self) -> Node:
        """The model that writes from the other end, and has come as far."""
        return replace(self, chain=(*self.chain, ANSWER if self.step == "ar" else "r2l"))

    @property
    def needs(self) -> list[Node]:
        """The model that it continues, then any that helps it."""
        before = self.before
        if self.step in ("bt", "jt", *DUAL):
            return [before, before.mirror]
        if self.step == "ar":
            return [before, before.partner]
        if self.step == ANSWER:
            return [before.before.partner, before]
        return [before] if self.chain else []

    @property
    def name(self) -> str:
        member = [f"member{self.member + 1}"] * (self.member > 0)
        return "-".join([*(self.chain or ["base"]), *["backward"] * self.backward, *member])

    @property
    def purpose(self) -> str:
        if self.step == "jt":
            return "joint training, unless dev BLEU has stalled"
        return {ANSWER: "agreement, the helper's turn", **TECHNIQUES}[self.step] if self.step else "Transformer"


def in_order(wanted: Iterable[Node]) -> list[Node]:
    """These and all that they need, each after what it needs."""
    ordered: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in ordered:
            for needed in node.needs:
                visit(needed)
            ordered[node] = None

    for node in wanted:
        visit(node)
    return list(ordered)


@dataclass(frozen=True)
class Step:
    name: str
    purpose: str
    run: Callable[[], object]
    needs: Sequence[str] = ()  # if one of these is not done, neither is this


class _Unfinished(Exception):
    pass


class _FinishedOnly(Cache):
    """A view of the cache under which finished stages are reused, and any other stops before it starts."""

    def __init__(self, cache: Cache) -> None:
        super().__init__(cache.root, cache.max_gb, cache.keeps_trunks)
        self.cache = cache

    def place(self, name: str, key: str) -> Path:
        path = self.cache.place(name, key)
        if not ranks.once(path.exists):
            raise _Unfinished
        return path


def show_plan(context: Context, steps: Sequence[Step]) -> None:
    """`steps` are in the order in which they will run."""
    cache, done = context.cache, set[str]()
    context.cache = _FinishedOnly(cache)
    try:
        for step in steps:
            if done.issuperset(step.needs):
                try:
                    step.run()
                except _Unfinished:
                    continue
                done.add(step.name)
    finally:
        context.cache = cache
    width = max(len(step.name) for step in steps)
    terminal.say(f"Stages ({len(done)} of {len(steps)} done):", style="bold")
    for step in steps:
        terminal.say(f"  {'done ' if step.name in done else 'to do'}  {step.name:{width}}  {step.purpose}")
