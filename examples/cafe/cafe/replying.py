"""What the agent knows and remembers, and the prompt that it hands to the model."""

import re
from dataclasses import dataclass, field
from datetime import date

import layerwatch as lw
from cafe.catalogue import Catalogue
from cafe.checkout import OFFER_ENDS, OFFER_PERCENT
from cafe.language import normalise, resolve
from cafe.ordering import Line

DELIVERY = "Delivery takes 30 to 40 minutes."
HOURS = "We are open from 7:00 to 19:00."
OFFER = f"Two or more drinks are {OFFER_PERCENT}% off until {OFFER_ENDS:%d %B %Y}."
MAX_HISTORY = 6
MAX_MESSAGE = 500

_ALLERGENS = {
    "dairy": "dairy|milk|lactose",
    "gluten": "gluten",
    "nuts": "nut|almond|hazelnut",
    "soy": "soya?",
}
_OPTION_WORDS = {"milk": "milk", "syrup": "syrup|sweetener|flavou?r|sauce"}


@lw.layer("knowledge", omit=["catalogue"])
def answer(text: str, today: date, catalogue: Catalogue) -> str | None:
    """The fact that answers a question, if there is one. Nothing sold out is offered."""
    words = normalise(text)
    if "deliver" in words:
        return DELIVERY
    if re.search(r"\b(discounts?|promotions?|deals?|(an|any|special) offers?)\b", words):
        return OFFER if today <= OFFER_ENDS else "There is no offer at present."
    if re.search(r"\b(open|close|hours)\b", words):
        return HOURS
    for name in resolve(text, catalogue)["drinks"]:
        if name in catalogue.sold_out:
            return f"The {name} is sold out."
        drink = catalogue.drinks[name]
        return f"The {name} is {drink.about}, from {catalogue.money(min(drink.prices.values()))}."
    for group, pattern in _OPTION_WORDS.items():
        if re.search(rf"\b({pattern})s?\b", words):
            names = [name for name, option in catalogue.options.items() if option.group == group]
            return _we_offer(names, catalogue)
    if re.search(r"\bteas?\b", words):
        teas = [
            name
            for name, drink in catalogue.drinks.items()
            if re.search(r"\btea\b", name + " " + drink.about)
        ]
        return _we_offer(teas, catalogue)
    if re.search(r"\b(menu|drinks?|coffees?)\b", words):
        return _we_offer(list(catalogue.drinks), catalogue)
    return None


def _we_offer(names: list[str], catalogue: Catalogue) -> str:
    return f"We offer {', '.join(name for name in names if name not in catalogue.sold_out)}."


@lw.layer("upsell", omit=["catalogue"])
def suggestion(lines: list[Line], catalogue: Catalogue) -> str | None:
    """A syrup for a single plain drink that can take one."""
    if (
        sum(line.quantity for line in lines) != 1
        or lines[0].options
        or "syrup" not in catalogue.drinks[lines[0].drink].takes
    ):
        return None
    return next(name for name, option in catalogue.options.items() if option.group == "syrup")


class Memory:
    def __init__(self) -> None:
        self.name: str | None = None
        self.allergies: list[str] = []
        self.to_go = False

    @lw.layer("memory", state=["name", "allergies", "to_go"])
    def note(self, text: str) -> None:
        """Keeps what will matter later. A name or a place can be changed; an allergy is never forgotten."""
        if named := re.search(
            r"\b(?:[Mm]y name is|[Ff]or|[Uu]nder) ([A-Z][a-z]+)\b(?! [A-Za-z]*[Mm]ilk)", text
        ):
            self.name = named[1]
        words = normalise(text)
        if places := re.findall(r"\b(to go|take ?away|for here)\b", words):
            self.to_go = places[-1] != "for here"
        for allergen, pattern in _ALLERGENS.items():
            one = rf"({pattern})s?"
            if re.search(
                rf"(?<!not )allergic to (\w+ (and |or )?)?{one}\b|\b{one} (allergy|intolerant)", words
            ):
                self.allergies = sorted({*self.allergies, allergen})


@dataclass(frozen=True)
class Prompt:
    system: str
    message: str  # the customer's
    draft: str  # what the layers decided to say; the model only words it
    history: list[dict[str, str]] = field(default_factory=list)


@lw.layer("envelope")
def envelope(system: str, history: list[dict[str, str]], message: str, draft: str) -> Prompt:
    """Bounds what the model sees, and keeps a customer from closing the tag that fences their words."""
    if not draft.strip():
        raise ValueError("the model must not answer without a draft")
    fenced = message.replace("<", "‹").replace(">", "›").strip()
    if len(fenced) > MAX_MESSAGE:
        fenced = fenced[: MAX_MESSAGE - 1] + "…"
    return Prompt(system, fenced, draft, history[-MAX_HISTORY:])
