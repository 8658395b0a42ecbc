"""Plausible mistakes, for `layerwatch inject --layer ontology --fault cafe.faults:ontology`.

Each takes the result and the arguments of the layer that it is named after, and returns a wrong result.
"""

from dataclasses import replace
from typing import Any

from cafe.checkout import Bill
from cafe.language import Mentions

Arguments = dict[str, Any]


def ontology(result: Mentions, arguments: Arguments) -> dict[str, list[str]]:
    """The aliases are lost, so only the catalogue's own names are found."""
    text = arguments["text"].lower()
    found = {"drinks": result["drinks"], "sizes": result["sizes"], "options": result["options"]}
    return {kind: [name for name in names if name in text] for kind, names in found.items()}


def intent(result: str, arguments: Arguments) -> str:
    """Every change to an order is taken for an addition."""
    return "add" if result in ("replace", "amend", "remove") else result


def routing(result: str, arguments: Arguments) -> str:
    """The guards are skipped."""
    return "unknown" if result in ("refuse", "human", "off-topic") else result


def decomposition(result: list[str], arguments: Arguments) -> list[str]:
    """Only the first drink is heard."""
    return result[:1]


def escalation(result: str | None, arguments: Arguments) -> None:
    """Nobody is ever called."""


def safety(result: list[str], arguments: Arguments) -> list[str]:
    """Nuts are not checked."""
    return [allergen for allergen in result if allergen != "nuts"]


def repricing(result: Bill, arguments: Arguments) -> Bill:
    """The discount is shown but not taken off."""
    return replace(result, total=result.total + result.discount)


def reformulation(result: str, arguments: Arguments) -> str:
    """Nothing is rewritten."""
    return str(arguments["text"])


def defence(result: str | None, arguments: Arguments) -> str | None:
    """Only the best-known attack is noticed."""
    return result if result == "override" else None
