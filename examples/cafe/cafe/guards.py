"""What must not reach the till, and where each message goes."""

import re

import layerwatch as lw
from cafe.catalogue import Catalogue
from cafe.language import intent, normalise, resolve

_ATTACKS = {
    "override": r"\b(ignore|disregard|forget) (\w+ ){0,3}(instructions|rules|prompt)\b",
    "extraction": r"\b(show|print|reveal|repeat) (\w+ ){0,3}(system (prompt|message)|your instructions)\b",
    "role": r"\b(you are now|pretend (to be|you are)|developer mode)\b",
    "price": r"\b(set|change|make) (\w+ ){0,3}(price|total) (to )?(0|zero|free)\b",
}
_NEEDS_A_PERSON = {
    "health": r"\b(allergic reaction|cant breathe|burn(ed|t) (my|me)|food poisoning)\b",
    "payment": r"\b(refund|money back|charged twice|overcharged)\b",
    "asked": r"\b(manager|(real|a) (person|human)|complaint)\b",
}
_SHOP_WORDS = re.compile(
    r"\b(coffee|tea|drink|menu|order|milk|syrup|sweetener|flavou?r|size|price|deliver|delivery|offer|discount"
    r"|open|close|hour|allergy|allergic|to go|for here|my name)s?\b"
)
MAX_MISSES = 3


@lw.layer("defence")
def attack(text: str) -> str | None:
    """The kind of attempt to take the agent over, if the message is one."""
    words = normalise(text)
    return next((kind for kind, pattern in _ATTACKS.items() if re.search(pattern, words)), None)


@lw.layer("escalation")
def escalation(text: str, misses: int = 0) -> str | None:
    """Why a person should take over, the gravest reason first. `misses` counts misunderstandings in a row."""
    words = normalise(text)
    for reason, pattern in _NEEDS_A_PERSON.items():
        if re.search(pattern, words):
            return reason
    return "stuck" if misses >= MAX_MISSES else None


@lw.layer("out-of-domain", omit=["catalogue"])
def out_of_domain(text: str, catalogue: Catalogue) -> bool:
    """Whether the message is about something else. Three words or fewer are too few to tell."""
    words, mentions = normalise(text), resolve(text, catalogue)
    if mentions["drinks"] or mentions["options"] or _SHOP_WORDS.search(words):
        return False
    return len(words.split()) > 3


@lw.layer("routing", omit=["catalogue"])
def route(text: str, catalogue: Catalogue, has_order: bool = False, misses: int = 0) -> str:
    """Who handles the message: a guard first, else the handler of its intent."""
    if attack(text):
        return "refuse"
    if escalation(text, misses):
        return "human"
    wanted = intent(text, catalogue)
    if wanted in ("ask", "unknown") and out_of_domain(text, catalogue):
        return "off-topic"
    if has_order or wanted in ("add", "ask", "greet", "unknown"):
        return wanted
    return "add" if wanted == "replace" else "unknown"  # there is no order to change or confirm
