"""The `[judge]` and `[[rules]]` tables of layerwatch.toml."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Rule:
    name: str
    kind: Literal["topic", "tone", "fact", "check", "llm"] | None = None  # none: scored elsewhere
    text: str = ""
    weight: float = 1.0
    enabled: bool = True
    # How the collector reads this rule's scores.
    turns: Literal["lowest", "mean"] = "lowest"
    scale: tuple[float, ...] | None = None  # the lowest and the highest value that an evaluator sends
    direction: Literal["higher", "lower"] = "higher"  # which end of the scale is good
    labels: dict[str, float] = field(default_factory=dict)  # an evaluator's label to 0-100


@dataclass(frozen=True)
class JudgeSettings:
    enabled: bool = True
