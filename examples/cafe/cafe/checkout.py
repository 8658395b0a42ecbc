"""What the order costs, and where to collect it."""

from dataclasses import dataclass
from datetime import date
from decimal import ROUND_HALF_UP

import layerwatch as lw
from cafe.catalogue import Catalogue
from cafe.ordering import Line

OFFER_PERCENT = 10
OFFER_MIN_DRINKS = 2
OFFER_ENDS = date(2027, 12, 31)


@dataclass(frozen=True)
class Bill:
    subtotal: int  # cents
    discount: int
    tax: int
    total: int


@lw.layer("promotion")
def discount(subtotal: int, drinks: int, today: date) -> int:
    """Cents off for two or more drinks, up to and on the offer's last day. Fractions go to the shop."""
    if drinks < OFFER_MIN_DRINKS or today > OFFER_ENDS:
        return 0
    return subtotal * OFFER_PERCENT // 100


@lw.layer("repricing", omit=["catalogue"])
def reprice(lines: list[Line], today: date, catalogue: Catalogue) -> Bill:
    """The bill, always from the catalogue and never from a price that the model or the customer gave."""
    subtotal = 0
    for line in lines:
        extras = sum(catalogue.options[name].price for name in line.options)
        subtotal += (catalogue.drinks[line.drink].prices[line.size] + extras) * line.quantity
    off = discount(subtotal, sum(line.quantity for line in lines), today)
    tax = int(((subtotal - off) * catalogue.added_tax).to_integral_value(ROUND_HALF_UP))
    return Bill(subtotal, off, tax, subtotal - off + tax)


@lw.layer("pickup")
def pickup(name: str | None, to_go: bool) -> str:
    """Where to collect the order, and under what name."""
    place = "at the takeaway window" if to_go else "at the counter"
    return f"{place} under the name {name}" if name else place
