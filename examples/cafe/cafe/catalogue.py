"""What each tenant sells. Lisbon keeps a menu by hand; Seattle exports a row for each button of its till."""

import csv
import functools
import tomllib
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

_FILES = Path(__file__).parent / "tenants"
_DEPARTMENT_TAKES = {
    "coffee": ["milk", "syrup", "shots", "caffeine", "temperature"],
    "tea": ["milk", "syrup", "temperature"],
    "cocoa": ["milk", "syrup"],
    "bottled": ["milk", "syrup"],
}


@dataclass(frozen=True)
class Drink:
    prices: dict[str, int]  # cents, by size
    takes: list[str]  # groups of options
    about: str
    allergens: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Option:
    group: str
    price: int = 0
    allergens: list[str] = field(default_factory=list)


@dataclass
class Catalogue:
    tenant: str
    currency: str
    added_tax: Decimal  # none where prices include it
    max_quantity: int
    drinks: dict[str, Drink] = field(default_factory=dict)
    options: dict[str, Option] = field(default_factory=dict)
    sold_out: set[str] = field(default_factory=set)
    terms: dict[str, tuple[str, str]] = field(default_factory=dict)  # a phrase to its kind and name

    def teach(self, kind: str, name: str, aliases: list[str]) -> None:
        for phrase in (name.replace("-", " "), *aliases):
            self.terms[phrase] = (kind, name)

    def money(self, cents: int) -> str:
        return f"{self.currency}{cents / 100:.2f}"


@functools.cache
def load(tenant: str | None = None) -> Catalogue:
    return {"lisbon": _lisbon, "seattle": _seattle}[tenant or "lisbon"]()


def _lisbon() -> Catalogue:
    menu = tomllib.loads((_FILES / "lisbon.toml").read_text("utf-8-sig"))
    catalogue = Catalogue("lisbon", "€", Decimal(0), max_quantity=6, sold_out=set(menu["sold_out"]))
    for size, aliases in menu["sizes"].items():
        catalogue.teach("sizes", size, aliases)
    for name, drink in menu["drinks"].items():
        catalogue.teach("drinks", name, drink.pop("aliases", []))
        catalogue.drinks[name] = Drink(**drink)
    for group, options in menu["options"].items():
        for name, option in options.items():
            catalogue.teach("options", name, option.pop("aliases", []))
            catalogue.options[name] = Option(group, **option)
    return catalogue


def _seattle() -> Catalogue:
    catalogue = Catalogue("seattle", "$", Decimal("0.1035"), max_quantity=10)
    for row in csv.DictReader((_FILES / "seattle.csv").read_text("utf-8-sig").splitlines()):
        name, department = row["name"], row["department"]
        aliases, allergens = (row[key].split("|") if row[key] else [] for key in ("also_called", "contains"))
        cents = int(Decimal(row["dollars"] or 0) * 100)
        if department == "size":
            catalogue.teach("sizes", name, aliases)
        elif department in _DEPARTMENT_TAKES:
            catalogue.teach("drinks", name, aliases)
            drink = Drink({}, _DEPARTMENT_TAKES[department], row["note"], allergens)
            catalogue.drinks.setdefault(name, drink).prices[row["variant"]] = cents
        else:
            catalogue.teach("options", name, aliases)
            catalogue.options[name] = Option(department, cents, allergens)
        if row["stock"] == "0":
            catalogue.sold_out.add(name)
    return catalogue
