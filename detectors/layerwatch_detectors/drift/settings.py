"""The `[drift]` table of layerwatch.toml."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class DriftSettings:
    sigma: float = 2.0
    window: timedelta = timedelta(hours=24)
    baseline: timedelta = timedelta(days=7)
