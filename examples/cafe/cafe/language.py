"""From what a customer typed to what it names and what it asks for."""

import difflib
import re
import unicodedata
from typing import TypedDict

import layerwatch as lw
from cafe.catalogue import Catalogue

# The catalogue is set-up, not input, so layers omit it. The gate gets it from a factory.


class Mentions(TypedDict):
    drinks: list[str]
    sizes: list[str]
    options: list[str]


@lw.layer("normalisation")
def normalise(text: str) -> str:
    """Lower-case words with one space between, and no accents, apostrophes or punctuation."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[a-z0-9%]+", re.sub(r"['’]", "", plain.lower())))


@lw.layer("spelling", omit=["catalogue"])
def correct(text: str, catalogue: Catalogue) -> str:
    """Mends long words that are nearly on the menu, such as "capucino"."""
    known = sorted({word for phrase in catalogue.terms for word in phrase.split() if len(word) > 6})

    def mend(match: re.Match[str]) -> str:
        word = match[0].lower().removesuffix("s")
        if word in known or word.startswith("caffein"):  # which is not a misspelt "decaffeinated"
            return match[0]
        return next(iter(difflib.get_close_matches(word, known, n=1, cutoff=0.85)), match[0])

    return re.sub(r"\b[A-Za-z]{7,20}\b", mend, text)


@lw.layer("ontology", omit=["catalogue"])
def resolve(text: str, catalogue: Catalogue) -> Mentions:
    """The catalogue's names for what is mentioned. The longest phrase wins; a refused one is left out."""
    phrases = "|".join(map(re.escape, sorted(catalogue.terms, key=len, reverse=True)))
    found: dict[str, list[str]] = {"drinks": [], "sizes": [], "options": []}
    for match in re.finditer(
        rf"\b(no |not |without |instead of (?:the )?)?({phrases})s?(?!\w)", normalise(text)
    ):
        kind, name = catalogue.terms[match[2]]
        if not match[1] and name not in found[kind]:
            found[kind].append(name)
    return Mentions(drinks=found["drinks"], sizes=found["sizes"], options=found["options"])


_GREETING = r"(hi|hello|hey|howdy|ola|good (morning|afternoon|evening))( there)?\b ?"
_REQUEST = (
    r"\b((can|could|may) (i|we) (please |just )?(get|have|order|add|try|buy)|(id|would|i|will) (like|love)"
    r"|want|need|ill (have|take|get)|give me|gimme|get me|make|add|change|swap|remove|cancel|to order)\b"
)
_QUESTION = r"\b(tell me|to know|wondering|do you|what(?! i\b)|whats|which|how|hows|where|who|when)\b"
_NOT = r"\b(wrong|incorrect|(not|isnt) (right|correct|what))\b"
_AFFIRMATION = (
    r"\b(yes|yeah|yep|yup|sure|ok|okay|absolutely|correct|accurate|right(?! now)|perfect|good|great|fine"
    r"|got it|thats it|^it is)\b"
)


@lw.layer("speech-act")
def speech_act(text: str) -> str:
    """What the sentence does, whatever it is about. "Can I get..." is a request, despite its form."""
    words = re.sub(f"^{_GREETING}", "", normalise(text))
    if not words or re.fullmatch(r"how are you( \w+){0,2}", words):
        return "greeting"
    if re.search(_QUESTION, words):
        return "question"
    if re.search(r"\b(what i (want|wanted|ordered)|thats all)\b", words) and not re.search(_NOT, words):
        return "affirmation"
    if re.search(_REQUEST, words):
        return "request"
    if re.match(r"(no|nope)\b", words) or re.search(_NOT, words):
        return "denial"
    if text.rstrip().endswith("?"):
        return "question"
    if re.search(_AFFIRMATION, words):
        return "affirmation"
    return "thanks" if re.search(r"\b(thanks?|obrigad[oa])\b", words) else "statement"


@lw.layer("intent", omit=["catalogue"])
def intent(text: str, catalogue: Catalogue) -> str:
    """What the customer wants done with the order."""
    act, mentions, words = speech_act(text), resolve(text, catalogue), normalise(text)
    if act == "question" or re.search(r"\bmenu\b", words):
        return "ask"
    if re.search(r"\b(remove|cancel|take off)\b", words):
        return "remove"
    if mentions["drinks"]:
        return "replace" if re.search(r"\b(instead|meant|change|swap)\b", words) else "add"
    if mentions["sizes"] or mentions["options"]:
        return "amend"
    if re.search(r"\b(coffee|tea)\b", words):
        return "ask"  # too vague to order, so show the choice
    by_act = {"affirmation": "confirm", "denial": "reject", "greeting": "greet", "thanks": "greet"}
    return by_act.get(act, "unknown")


@lw.layer("reformulation")
def reformulate(text: str, last_drink: str | None) -> str:
    """Puts the last drink in place of the words that point back to it."""
    if last_drink is None:
        return text
    rewrites = {
        r"\b(another one|one more|the same again)\b": f"one {last_drink}",
        r"\b(two|three|four|\d+) more\b(?=\W*($|please))": rf"\1 {last_drink}s",
        r"\b(what'?s in|what is in|how much is|remove) (it|that)\b": rf"\1 the {last_drink}",
    }
    for pattern, replacement in rewrites.items():
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return text
