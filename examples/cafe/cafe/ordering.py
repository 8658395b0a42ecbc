"""From a request to the lines of an order that can be made and is safe to drink."""

import re
from dataclasses import dataclass, field, replace

import layerwatch as lw
from cafe.catalogue import Catalogue
from cafe.language import normalise, resolve

_NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
MAX_SYRUPS = 2


@dataclass(frozen=True)
class Line:
    drink: str
    quantity: int = 1
    size: str = "medium"
    options: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        options = f" ({', '.join(self.options)})" if self.options else ""
        return f"{self.quantity} {self.size} {self.drink}{'s' if self.quantity > 1 else ''}{options}"


@lw.layer("decomposition", omit=["catalogue"])
def decompose(text: str, catalogue: Catalogue) -> list[str]:
    """A clause for each drink. "Two lattes, one iced and the other decaf" is two clauses."""
    groups: list[list[str]] = []  # a drink's clause, then what is said of single ones among them
    for piece in re.split(r"[,.;:!?]|\b(?:and|plus|but)\b|(?<=s )(?=one )", text, flags=re.IGNORECASE):
        words = normalise(piece)
        if resolve(words, catalogue)["drinks"]:
            groups.append([words])
        elif groups and (single := re.match(r"(make |for )?(one|the other)\b(?! (shot|pump))", words)):
            groups[-1].append(words[single.end() :])
        elif groups and words:
            groups[-1][-1] += f" {words}"
    clauses = []
    for clause, *singles in groups:
        if not singles:
            clauses.append(clause)
            continue
        # The first number of a clause is its quantity, so a new one in front overrides the old.
        clauses += [f"1 of {clause}{single}" for single in singles]
        if (rest := quantity(clause) - len(singles)) > 0:
            clauses.append(f"{rest} of {clause}")
    return clauses


@lw.layer("quantity")
def quantity(clause: str) -> int:
    """How many drinks; one unless it says. "2%" is a milk, and shots, pumps and ounces are not drinks."""
    words = re.sub(r"\b\w+ (extra )?(shots?|pumps?|oz)\b", "", normalise(clause))
    for word in words.split():
        if word in _NUMBERS:
            return _NUMBERS.index(word) + 1
        if word.isdigit() and len(word) <= 3:
            return int(word)
    return 2 if "couple" in words else 1


@lw.layer("extraction", omit=["catalogue"])
def extract(clause: str, catalogue: Catalogue) -> Line | None:
    """The clause as an order line. With no size named it is medium, or the only size there is."""
    mentions = resolve(clause, catalogue)
    if not mentions["drinks"]:
        return None
    drink = mentions["drinks"][0]
    sizes = list(catalogue.drinks[drink].prices)
    usual = "medium" if "medium" in sizes else sizes[0]
    size = mentions["sizes"][-1] if mentions["sizes"] else usual
    return Line(drink, quantity(clause), size, sorted(mentions["options"]))


@lw.layer("constraints", omit=["catalogue"])
def problems(line: Line, catalogue: Catalogue) -> list[str]:
    """Why the line cannot be made; nothing if it can."""
    drink = catalogue.drinks[line.drink]
    found = [f"the {name} is sold out" for name in (line.drink, *line.options) if name in catalogue.sold_out]
    if not 1 <= line.quantity <= catalogue.max_quantity:
        found.append(f"we can make from 1 to {catalogue.max_quantity} of each drink")
    if line.size not in drink.prices:
        found.append(f"the {line.drink} does not come in {line.size}")
    groups = [catalogue.options[name].group for name in line.options]
    for group in sorted(set(groups)):
        limit = MAX_SYRUPS if group == "syrup" else 1
        if group not in drink.takes:
            found.append(f"the {line.drink} has no choice of {group}")
        elif groups.count(group) > limit:
            found.append(f"a drink takes at most {limit} of our {group} options")
    return found


@lw.layer("safety", omit=["catalogue"])
def hazards(line: Line, allergies: list[str], catalogue: Catalogue) -> list[str]:
    """The customer's allergens that the line contains. A chosen milk replaces the drink's own."""
    options = [catalogue.options[name] for name in line.options]
    contains = set(catalogue.drinks[line.drink].allergens)
    if any(option.group == "milk" for option in options):
        contains.discard("dairy")
    for option in options:
        contains.update(option.allergens)
    return sorted(contains & set(allergies))


@lw.layer("extraction", omit=["catalogue"])
def amend(line: Line, text: str, catalogue: Catalogue) -> Line:
    """The line with a new size or options. Syrups add up; any other option replaces the one of its group."""
    mentions = resolve(text, catalogue)
    replaced = {catalogue.options[name].group for name in mentions["options"]} - {"syrup"}
    kept = {name for name in line.options if catalogue.options[name].group not in replaced}
    size = mentions["sizes"][-1] if mentions["sizes"] else line.size
    return replace(line, size=size, options=sorted(kept.union(mentions["options"])))


class Cart:
    def __init__(self) -> None:
        self.lines: list[Line] = []

    # These change state and return nothing, so `state` tells Layerwatch what to capture.
    @lw.layer("cart", state=["lines"])
    def add(self, line: Line) -> None:
        """Joins an identical drink if there is one, and leaves it last, as the one being talked about."""
        for index, other in enumerate(self.lines):
            if replace(other, quantity=line.quantity) == line:
                line = replace(line, quantity=line.quantity + self.lines.pop(index).quantity)
                break
        self.lines.append(line)

    @lw.layer("cart", state=["lines"])
    def remove(self, drinks: list[str]) -> None:
        """Removes these drinks, or everything if none is named."""
        self.lines = [line for line in self.lines if drinks and line.drink not in drinks]
