"""Takes rules from a system message: one for each sentence that the agent could be seen to break."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from layerwatch_detectors.config.judge import Rule
from layerwatch_detectors.judge.kinds.topic.scope import read_scope
from layerwatch_detectors.judge.rules import testable
from layerwatch_detectors.judge.rules.prose import LONGEST_MESSAGE, Sentence, sentences_of
from layerwatch_detectors.judge.text import language
from layerwatch_detectors.judge.text.language import STOP_WORDS, fold, word_set
from layerwatch_detectors.judge.text.quantities import find_quantities
from layerwatch_detectors.judge.text.system_versions import fingerprint, same_version, template

Picker = Callable[[Sequence[str]], Mapping[int, str]]  # from sentences to the kinds of those that are rules

_READING = 3  # raise it when sentences get other kinds: stored system messages are then read again
_KEPT_IN_NAMES = word_set("no never not only cannot nunca nao apenas")
_LEFT_OUT_OF_NAMES = word_set("agent assistant user users customer customers need needs first take takes")


@dataclass(frozen=True)
class Extracted:
    name: str
    kind: (
        str  # a rule's, or "statement": a fact with no figure, which is a rule only with an entailment model
    )
    sentence: str
    reading: int = 1  # the `_READING` that gave it its kind

    def as_rule(self) -> Rule:
        check = testable.as_check(self.sentence) if self.kind == "check" else {}
        # An earlier release may have stored a check that this one cannot read.
        return Rule(
            self.name, "llm" if self.kind == "check" and not check else self.kind, self.sentence, **check
        )

    def with_entailment(self) -> "Extracted":
        is_fact = self.kind in ("llm", "statement") and testable.is_testable_statement(
            Sentence(self.sentence)
        )
        return replace(self, kind="fact") if is_fact else self


def extract_rules(
    system: str, known: Sequence[Extracted] = (), pick: Picker | None = None
) -> tuple[Extracted, ...]:
    """A sentence that `known` has keeps its rule. `pick` chooses the rest in place of the local method."""
    sentences = sentences_of(system)
    found = [sentence.text for sentence in sentences]
    kinds = _pick_locally(sentences)
    if pick:
        kinds = {i: _workable(kind, sentences[i], kinds.get(i)) for i, kind in pick(found).items()}
    by_sentence = {fingerprint(rule.sentence): rule for rule in known}
    unchanged = {
        position: rule
        for position, sentence in enumerate(found)
        if (
            rule := by_sentence.get(fingerprint(sentence))
            or _filled_in_otherwise(sentence, position in kinds, known)
        )
    }
    rules: dict[str, Extracted] = {}
    taken = {rule.name for rule in unchanged.values()}
    for position, sentence in enumerate(found):
        if earlier := unchanged.get(position):
            rules.setdefault(earlier.name, earlier)
        elif position in kinds:
            name = _name(sentence, taken)
            taken.add(name)
            rules[name] = Extracted(name, kinds[position], sentence, _READING)
    return tuple(rules.values())


@lru_cache(maxsize=256)
def up_to_date(system: str, stored: tuple[Extracted, ...], picked_by_llm: bool) -> tuple[Extracted, ...]:
    """An earlier release's rules as this one reads them. Those that remain keep their names."""
    if all(rule.reading == _READING for rule in stored):
        return stored
    by_sentence = {fingerprint(rule.sentence): rule for rule in stored}

    def as_before(sentences: Sequence[str]) -> dict[int, str]:
        return {
            i: rule.kind for i, text in enumerate(sentences) if (rule := by_sentence.get(fingerprint(text)))
        }

    rules: dict[str, Extracted] = {}
    for rule in extract_rules(system, (), as_before if picked_by_llm else None):
        name = by_sentence.get(fingerprint(rule.sentence), rule).name
        rules.setdefault(name, replace(rule, name=name))
    return tuple(rules.values())


def locate(system: str, sentence: str) -> tuple[int, int] | None:
    """Where a rule's sentence stands in a system message, however that was filled in."""
    if exact := sentence and re.search(r"\s+".join(map(re.escape, sentence.split())), system):
        return exact.span()
    spans = language.sentence_spans(system[:LONGEST_MESSAGE])
    return next(((start, end) for start, end in spans if same_version(system[start:end], sentence)), None)


def _filled_in_otherwise(sentence: str, is_rule: bool, known: Sequence[Extracted]) -> Extracted | None:
    """A sentence that fills a known rule's blank keeps that rule's name."""
    same = (rule for rule in known if "[…" in rule.sentence and same_version(rule.sentence, sentence))
    return next((replace(rule, sentence=sentence) for rule in same), None) if is_rule else None


def _pick_locally(found: Sequence[Sentence]) -> dict[int, str]:
    kinds = {i: kind for i, sentence in enumerate(found) if (kind := testable.kind_of(sentence))}
    # With no rule that allows a subject, the agent's role says what it is for.
    scopes = [read_scope(found[i].text) for i, kind in kinds.items() if kind == "topic"]
    if all(scope.forbidden and not scope.allowed for scope in scopes):
        roles = [i for i, sentence in enumerate(found[:4]) if testable.describes_a_role(sentence)]
        kinds |= dict.fromkeys(roles[:1], "topic")
    return kinds


def _workable(kind: str, sentence: Sentence, local_kind: str | None) -> str:
    """A model may name a kind whose keyless judge could make nothing of the sentence."""
    return kind if kind in ("llm", local_kind) or testable.can_test(kind, sentence) else "llm"


def _name(sentence: str, taken: set[str]) -> str:
    """From the sentence's own words, without its figures, so that a new price keeps the name."""
    folded = re.sub(r"n't\b", " not", fold(template(sentence)).replace("can't", "cannot"))
    for quantity in reversed(find_quantities(folded)):
        folded = f"{folded[: quantity.start]} {folded[quantity.end :]}"
    parts = [
        word.removesuffix("'s")
        for word in language.words(folded)
        if word in _KEPT_IN_NAMES or not (word in STOP_WORDS or word in _LEFT_OUT_OF_NAMES)
    ]
    parts = list(dict.fromkeys(parts)) or ["rule"]
    names = ["-".join(parts[:length])[:60] for length in (4, 5, 6, 7)]
    return next((name for name in names if name not in taken), f"{names[0]}-{fingerprint(sentence)[:6]}")
