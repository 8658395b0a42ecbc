"""The `[gate]` table of layerwatch.toml."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GateSettings:
    modules: tuple[str, ...] = ()
    cases: str = "cases"
    main_branch: str = "main"  # the slice gauges follow this branch only
