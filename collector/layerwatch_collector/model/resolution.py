"""Folds fragments into conversations: which traces belong together, and which score counts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import Any, NamedTuple

from layerwatch_collector.model.fragments import digest
from layerwatch_collector.model.scores import Score
from layerwatch_detectors.config.judge import Rule
from layerwatch_detectors.labels import Labels
from layerwatch_detectors.overall import overall_score

HOUR = 3600 * 10**9

_TRUST = {"judge": 0, "agent": 1, "person": 2}
_IN_POINTS = ("points", "withdrawn")
_CLOCK_SLACK = 24 * HOUR
# Only labels whose direction is beyond doubt: "yes" is bad news for a rule named "hallucinated".
_PLAIN_LABELS = {
    "pass": 100.0,
    "passed": 100.0,
    "correct": 100.0,
    "fail": 0.0,
    "failed": 0.0,
    "incorrect": 0.0,
}


class StoredFragment(NamedTuple):
    trace_id: str
    conversation_id: str
    received: int  # seconds
    minutes: list[int]
    facts: dict[str, Any]

    @property
    def start(self) -> int:
        """When it arrived, if its own clock cannot be believed."""
        arrival, start = self.received * 10**9, self.facts.get("start", 0)
        return int(start if 0 < start < arrival + _CLOCK_SLACK else arrival)

    @property
    def has_logged_messages(self) -> bool:
        """A log record goes by its span's id and a digest, with a colon between them."""
        return any(":" in name for name in self.facts.get("messages", ()))


class CountedScore(NamedTuple):
    """A conversation's score for a rule, with the turn that scored lowest."""

    points: float
    version: str
    trace_id: str
    score: Score


@dataclass
class Resolved:
    id: str
    fragments: list[StoredFragment]  # oldest first
    verdicts: dict[str, CountedScore] = field(default_factory=dict)
    left_out: list[tuple[str, str]] = field(default_factory=list)  # rule and reason
    overall: float | None = None

    @property
    def start(self) -> int:
        return self.fragments[0].start

    def revision(self) -> int:
        """Grows when the conversation goes on, and not when a request is repeated."""
        return len({(f.trace_id, span) for f in self.fragments for span in f.facts.get("messages", ())})

    def last_message(self) -> int:
        return max((f.received for f in self.fragments if "messages" in f.facts), default=0)

    def system_digest(self) -> str:
        systems = {system for f in self.fragments for system in f.facts.get("systems", ())}
        return digest("".join(sorted(systems))) if systems else ""

    def labels(self) -> Labels:
        """The earliest that were stated, but the latest model, which usually wrote the reply."""
        stated = [(seen, name) for f in self.fragments for name, seen in f.facts.get("labels", {}).items()]
        earliest = {name: value for (_, value), name in sorted(stated, reverse=True)}
        _, model = max((f.facts["model"] for f in self.fragments if "model" in f.facts), default=(0, ""))
        return Labels(**earliest, model=model)

    def trace_ids(self) -> list[str]:
        return list(dict.fromkeys(f.trace_id for f in self.fragments if f.minutes or "messages" in f.facts))


def owner(trace: Sequence[StoredFragment]) -> str:
    """Who gets a trace's spans that name no conversation: the first one named, else the trace itself."""
    named = [("messages" not in f.facts, f.start, f.conversation_id) for f in trace if f.conversation_id]
    return min(named)[2] if named else trace[0].trace_id


def resolve(
    conversation_id: str, traces: Iterable[Sequence[StoredFragment]], rules: Mapping[str, Rule]
) -> Resolved | None:
    """`traces` are all the fragments of each trace that may belong to it. None if it is no conversation."""
    mine: list[StoredFragment] = []
    for trace in traces:
        if not any("replay" in f.facts for f in trace):
            mine += [f for f in trace if (f.conversation_id or owner(trace)) == conversation_id]
    if not any(f.conversation_id or "messages" in f.facts or "scores" in f.facts for f in mine):
        return None
    resolved = Resolved(conversation_id, sorted(mine, key=lambda f: (f.start, f.trace_id)))
    _score(resolved, rules)
    return resolved


def _score(conversation: Resolved, rules: Mapping[str, Rule]) -> None:
    latest: dict[tuple[str, str, str], CountedScore] = {}
    left_out = set()
    for fragment in conversation.fragments:
        trace_id = fragment.trace_id
        for score in starmap(Score, fragment.facts.get("scores", ())):
            rule, source, time, value, kind = score[:5]
            points = (value or 0.0) if kind in _IN_POINTS else _evaluated(score, rules.get(rule))
            key = (rule, source, trace_id)
            if isinstance(points, str):
                left_out.add((rule, points, key, time))
            elif key not in latest or _order(score, points) > _order(latest[key].score, latest[key].points):
                latest[key] = CountedScore(points, score.version, trace_id, score)
    conversation.left_out = sorted([entry[:2] for entry in left_out])

    by_rule = defaultdict(list)
    for key, turn in sorted(latest.items()):
        if turn.score.kind != "withdrawn":
            by_rule[key[0]].append(turn)
    conversation.verdicts = {
        name: turns[0] if len(turns) == 1 else _choose(turns, rules.get(name))
        for name, turns in by_rule.items()
    }
    overall = overall_score({name: one.points for name, one in conversation.verdicts.items()}, rules)
    conversation.overall = None if overall is None else round(overall, 6)


def _order(score: Score, points: float) -> tuple[int, int, float]:
    return score.time, score.imported, -points


def _choose(turns: Sequence[CountedScore], rule: Rule | None) -> CountedScore:
    source = max((turn.score.source for turn in turns), key=_TRUST.__getitem__)
    trusted = [turn for turn in turns if turn.score.source == source]
    lowest = min(trusted, key=lambda turn: turn.points)
    mean = round(sum(turn.points for turn in trusted) / len(trusted), 6)
    return lowest._replace(
        points=mean if rule and rule.turns == "mean" else lowest.points,
        # A person who corrects a judge's score does not start a new baseline.
        version=lowest.version or max(turn.version for turn in turns),
    )


def _evaluated(score: Score, rule: Rule | None) -> float | str:
    """From 0 to 100, or the reason that the score is left out."""
    if score.kind != "evaluation":
        return score.kind
    label = score.label.casefold()
    for name, points in rule.labels.items() if rule else ():
        if name.casefold() == label:
            return points
    if rule and rule.scale and score.value is not None:
        low, high = rule.scale
        if not low <= score.value <= high:
            return "out_of_range"
        share = (score.value - low) / (high - low)
        return round(100 * (1 - share if rule.direction == "lower" else share), 6)
    return _PLAIN_LABELS.get(label, "no_scale" if score.value is not None else "unknown_label")
