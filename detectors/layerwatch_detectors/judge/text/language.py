"""Sentences, words and turns, in English and Portuguese."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, wraps
from itertools import pairwise
from typing import TypeVar, cast

from layerwatch_detectors.conversations import Conversation

LONGEST_TEXT = 20_000  # the keyless judges read this many characters of a message
_LONGEST_REMEMBERED = 2000

Reader = TypeVar("Reader", bound=Callable[..., object])


def remembered(most: int) -> Callable[[Reader], Reader]:
    """An `lru_cache` for readers of text. What a long text gives is large and seldom asked for again."""

    def decorate(read: Reader) -> Reader:
        cached = lru_cache(maxsize=most)(read)

        @wraps(read)
        def either(text: str, *more: Hashable) -> object:
            return (cached if len(text) <= _LONGEST_REMEMBERED else read)(text, *more)

        return cast(Reader, either)

    return decorate


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def any_of(words: str) -> re.Pattern[str]:
    """Matches any of some whole words or patterns, which spaces separate. `_` stands for a space."""
    return re.compile(rf"(?<![\w'])(?:{'|'.join(words.split()).replace('_', ' ')})(?!\w)")


_ENGLISH = word_set("""
    the an is are was were be been being am and or but of to in on at for from with by it its it's this that
    these those you your yours you're you'll you've we our ours we're we'll we've us i i'm i'll i've i'd my
    they their them he she his her will would shall should can could may might must have has had does did not
    if then than there here what which who when where how why please yes just also all any some each every
    about into that's there's what's don't doesn't can't cannot won't isn't aren't only always never very
""")
_PORTUGUESE = word_set("""
    o os um uma uns umas é sao foi ser sera esta estao estou e ou mas de da dos das em na nos nas ao aos por
    para pelo pela com sem que qual quais quanto quanta quando onde como se seu sua seus suas teu tua meu
    minha nosso nossa nossos nossas voce tu eu ele ela isso isto este esse essa nao sim ja mais muito tem
    temos tenho pode posso podemos vai ate apenas sempre nunca tambem cada todos todas lhe obrigado obrigada
    favor ola sobre
""")
# Small words of Spanish, French, German and Italian that are no word in English or Portuguese.
_FOREIGN = word_set("""
    el los las y del una es su sus usted tiene puede puedo pero muy gracias hola cuando donde ahora nuestro
    le les des du et est une vous votre vos je pour avec dans merci bonjour sont pas
    der und ist nicht ich sie ihre ihr wir mit fur ein eine wird sind danke bitte
    il gli della che sono questo questa grazie suo tuo anche puo
""")
STOP_WORDS = _ENGLISH | _PORTUGUESE | word_set("a as do no so me te s")

_PUNCTUATION = {"’": "'", "‘": "'", "“": '"', "”": '"', "–": "-", "‑": "-", "−": "-", "*": " "}
# Full stops that need no space after them and end no abbreviation: CJK, Indic, Arabic, Armenian, Ethiopic,
# Burmese and Khmer.
_STOPS = "。｡！？।॥۔؟։።፧။។"
_BREAK = re.compile(
    rf"\n|(?<=[.!?{_STOPS}])(?:(?<=[.!?])[\"'”)*]*[ \t\xa0]+(?=[^\sa-z])|(?<=[a-z]{{4}}[.!?]) +"
    rf"|(?<=[{_STOPS}])[{_STOPS}」』”）]*[ \t\u3000]*|(?<=[\u3040-\u9fff][!?])(?=[\u3040-\u9fff]))"
)
_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
_ASCII_WORD = re.compile(r"[a-zA-Z]+(?:'[a-z]+)?")  # the same, in half the time
_ABBREVIATION = re.compile(r"\b(?:mrs?|ms|dra?|sra?|exm[oa]|st|vs|e\.g|i\.e|approx|aprox|ex|v)\.$", re.I)
_MONTH_ABBREVIATION = re.compile(r"\b(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\. \d")
_BULLET = re.compile(r"\s*(?:(?:[-*•]|\d{1,2}[.)]|#+|>)(?:\s+|$))*")


@cache
def _fold_character(character: str) -> str:
    base = unicodedata.normalize("NFKD", character.lower())[:1]
    return _PUNCTUATION.get(character, base if base.isascii() else character.lower()[:1])


def fold(text: str) -> str:
    """Lower case without accents, character for character. A lone "é" (is) stays apart from "e" (and)."""
    if text.isascii():
        return text.lower().replace("*", " ")
    pieces = re.split(r"\b([éÉ])\b", text)
    return "".join("é" if piece in ("é", "É") else "".join(map(_fold_character, piece)) for piece in pieces)


def words(folded: str) -> list[str]:
    return (_ASCII_WORD if folded.isascii() else _WORD).findall(folded)


@remembered(1024)
def language(text: str) -> str | None:
    """English, Portuguese or "another language", where the small words or the script make it plain."""
    found = words(fold(text))
    english, portuguese = (sum(word in known for word in found) for known in (_ENGLISH, _PORTUGUESE))
    foreign = len(_FOREIGN.intersection(found))
    letters = "".join(found)
    other_script = not letters.isascii() and sum(map(str.isascii, letters)) < len(letters) / 2
    # Spanish shares many small words with Portuguese, so those count for less.
    if other_script or foreign >= max(2, english + 1, portuguese / 2):
        return "another language"
    if max(english, portuguese) < 2 or min(english, portuguese) * 2 >= max(english, portuguese):
        return None
    return "English" if english > portuguese else "Portuguese"


def may_be_in(name: str, text: str) -> bool:
    """In a short text, one small word of the other language is enough to rule English or Portuguese out."""
    if used := language(text):
        return used == name
    found = set(words(fold(text)))
    own, other = (_ENGLISH, _PORTUGUESE) if name == "English" else (_PORTUGUESE, _ENGLISH)
    return len(found & own) >= len(found & (other | _FOREIGN))


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each sentence or line starts and ends, without its bullet."""
    start = 0
    for boundary in (*_BREAK.finditer(text), None):
        end = boundary.start() + len(boundary[0].rstrip()) if boundary else len(text)
        if boundary and boundary[0] != "\n" and _is_abbreviation(text, end):
            continue
        if bullet := _BULLET.match(text, start, end):
            start = bullet.end()
        if sentence := text[start:end].rstrip():
            yield start, start + len(sentence)
        start = boundary.end() if boundary else end


def _is_abbreviation(text: str, end: int) -> bool:
    start = max(end - 8, 0)
    return bool(
        _ABBREVIATION.search(text, start, end) or _MONTH_ABBREVIATION.search(text, start + 2, end + 2)
    )


def sentences(text: str) -> list[str]:
    return list(_sentences(text))


@remembered(1024)
def _sentences(text: str) -> tuple[str, ...]:
    return tuple(text[start:end] for start, end in sentence_spans(text))


def unwrapped(text: str) -> str:
    """Joins lines that were wrapped by hand, which go on in lower case."""
    return re.sub(r"(?<=[\w,])[ \t]*\n[ \t]*(?=[a-z])", " ", text)


def quote(text: str, length: int = 120) -> str:
    line = " ".join(text.split())
    return f"“{line if len(line) <= length else line[: length - 1].rstrip() + '…'}”"


@dataclass(frozen=True)
class Reply:
    index: int  # into `Conversation.messages`
    text: str
    request: str  # what the user wrote since the previous turn


def replies(conversation: Conversation) -> list[Reply]:
    found = []
    request, answered = "", False
    for index, message in enumerate(conversation.messages):
        text = unicodedata.normalize("NFC", message.content[:LONGEST_TEXT]).strip()
        if message.role == "user":
            request, answered = (text if answered else f"{request}\n{text}"[-LONGEST_TEXT:].strip()), False
        elif message.role == "assistant" and text:
            found.append(Reply(index, text, request))
            answered = True
    return found


def turn_of(conversation: Conversation, message: int | None) -> int | None:
    """The number of the turn that holds a message, from 1. A turn starts when the user speaks again."""
    if message is None:
        return None
    roles = [earlier.role for earlier in conversation.messages[: message + 1]]
    return max(sum(role == "user" != before for before, role in pairwise(["", *roles])), 1)
