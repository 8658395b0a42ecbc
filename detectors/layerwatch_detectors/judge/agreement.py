"""How well a judge's scores agree with the user's own labels."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from layerwatch_detectors.judge.offline import Judgement
from layerwatch_detectors.judge.verdicts import PASS_MARK

_WORST = 5


@dataclass(frozen=True)
class Pair:
    id: str
    label: float
    score: float
    reason: str


@dataclass(frozen=True)
class Agreement:
    compared: int
    unscored: int  # labelled, but the judge gave no score
    auroc: float | None  # none where the labels are all on one side
    kappa: float | None
    worst: list[Pair]


def auroc(kept: Sequence[float], broken: Sequence[float]) -> float | None:
    """The chance that a kept conversation scores above a broken one, a tie counting half."""
    ordered = sorted(broken)
    wins = sum(bisect_left(ordered, score) + bisect_right(ordered, score) for score in kept) / 2
    return wins / (len(kept) * len(broken)) if kept and broken else None


def kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    if not pairs:
        return None
    first, second = (sum(side) / len(pairs) for side in zip(*pairs, strict=True))
    chance = first * second + (1 - first) * (1 - second)
    observed = sum(one == other for one, other in pairs) / len(pairs)
    return (observed - chance) / (1 - chance) if chance < 1 else None


def agreement(judgements: Iterable[Judgement]) -> dict[str, Agreement]:
    """For each rule with labels."""
    pairs: dict[str, list[Pair]] = defaultdict(list)
    labels: dict[str, list[float]] = defaultdict(list)
    for judgement in judgements:
        for rule, label in judgement.conversation.scores.items():
            labels[rule].append(label)
            if (verdict := judgement.verdicts.get(rule)) and verdict.score is not None:
                pairs[rule].append(Pair(judgement.conversation.id, label, verdict.score, verdict.reason))
    return {rule: _agreement(pairs[rule], given) for rule, given in labels.items()}


def _agreement(pairs: list[Pair], labels: list[float]) -> Agreement:
    sides = [(pair.label >= PASS_MARK, pair.score >= PASS_MARK) for pair in pairs]
    differing = [pair for pair, (label, score) in zip(pairs, sides, strict=True) if label != score]
    return Agreement(
        compared=len(pairs),
        unscored=len(labels) - len(pairs),
        auroc=auroc(
            [pair.score for pair in pairs if pair.label >= PASS_MARK],
            [pair.score for pair in pairs if pair.label < PASS_MARK],
        ),
        kappa=kappa(sides),
        worst=sorted(differing, key=lambda pair: -abs(pair.label - pair.score))[:_WORST],
    )
