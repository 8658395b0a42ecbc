"""The fact judge: compares what the agent states with the user's facts, tool results and its own message."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from itertools import combinations

from layerwatch_detectors.conversations import Conversation
from layerwatch_detectors.judge.fact_subjects import stems
from layerwatch_detectors.judge.language import any_of, fold, quote, replies, sentences, unwrapped
from layerwatch_detectors.judge.quantities import find_quantities
from layerwatch_detectors.judge.settings import Fact
from layerwatch_detectors.judge.statements import Statement, statements, tool_statements
from layerwatch_detectors.judge.verdicts import Verdict, lowest

TOOLS = "\0tools"  # as the owner of a fact: no rule can have these names
SHARED = "\0shared"

_SAID = "The agent said"
_MOST_CLAIMS = 100  # in one reply
_MOST_TOOL_STATEMENTS = 1000  # the latest
_NEAR_BEST = 0.85  # a fact this relevant, beside the best, may be the one that was meant
_OVER = any_of("""
    ended expired no_longer discontinued finished withdrawn (?:is|are|'s)_(?:now_)?over ran_(?:until|out)
    was_(?:only_)?(?:valid|available) terminou terminad[oa] acabou expirou expirad[oa] ja_nao encerrad[oa]
""")
_NOT_YET = any_of("starts? starting begins? will not_yet upcoming from comeca\\w* ainda_nao partir")
_NEGATION = any_of("no not never cannot \\w+n't unavailable closed non nao nunca fechad[oa]s?")
_STATES_A_LIMIT = any_of("""
    can may up_to includes? included allow\\w* limit\\w* max\\w* entitled gets? earns? needs? per each every
    has contains? comes_with takes pode\\w* inclui ate tem ganha\\w* cada direito
""")
_CODE = re.compile(r"\b[A-Z]{3,}\d+[A-Z\d]*\b|(?<=code )[A-Z]{4,}\b|(?<=código )[A-Z]{4,}\b")


@dataclass(frozen=True)
class Finding:
    owners: frozenset[str]  # the rules whose facts the claim is about
    claim: str
    fact: str
    kept: bool
    reason: str


@dataclass(frozen=True)
class _Known:
    owner: str
    fact: Fact  # one sentence
    statements: tuple[Statement, ...]
    words: frozenset[str]
    says_over: bool  # "The spring offer has ended."

    def holds_on(self, day: date) -> bool:
        return self.fact.holds_on(day) and not self.says_over


@dataclass
class _Evidence:
    """What a conversation has established so far."""

    tools: list[Statement] = field(default_factory=list)
    from_user: set[float] = field(default_factory=set)


_Match = tuple[float, str, Statement]  # relevance, owner, statement


class FactBook:
    """The user's facts outrank tool results, which outrank what the system message says."""

    def __init__(self, facts: Mapping[str, Sequence[Fact]], from_system: Mapping[str, str]) -> None:
        self._facts = [k for owner, own in facts.items() for fact in own for k in _known(owner, fact)]
        self._system = [(name, s) for name, text in from_system.items() for s in statements(text)]

    def check(self, conversation: Conversation) -> list[tuple[int, Finding]]:
        day = (conversation.time or datetime.now(UTC)).date()
        said = {reply.index: reply for reply in replies(conversation)}
        evidence = _Evidence()
        calls: deque[str] = deque()
        unread: list[tuple[str, str]] = []
        findings = []
        for index, message in enumerate(conversation.messages):
            calls.extend(f"{call.name} {call.arguments}" for call in message.tool_calls)
            if message.role == "tool":
                unread.append((message.content, calls.popleft() if calls else ""))
            elif reply := said.get(index):
                if statements(reply.text, reply.request):  # most replies state nothing, and results are long
                    stated = (s for result in unread for s in tool_statements(*result))
                    evidence.tools = list(dict.fromkeys((*evidence.tools, *stated)))[-_MOST_TOOL_STATEMENTS:]
                    evidence.from_user.update(q.high for q in find_quantities(fold(reply.request[:2000])))
                    unread.clear()
                findings += [
                    (index, found) for found in self._check(reply.text, reply.request, day, evidence)
                ]
        return findings

    def contradictions(self, system: str, day: date) -> list[Finding]:
        """Where a system message goes against the user's facts."""
        found = (
            f for f in self._check(unwrapped(system), "", day, _Evidence(), use_system=False) if not f.kept
        )
        return list(
            {f.claim: replace(f, reason=f.reason.replace(_SAID, "It says", 1)) for f in found}.values()
        )

    def _check(
        self, text: str, request: str, day: date, evidence: _Evidence, use_system: bool = True
    ) -> Iterator[Finding]:
        current = [
            (k.owner, s) for k in self._facts if k.holds_on(day) for s in k.statements if not s.withdrawn
        ]
        settled = set()
        for claim in statements(text, request)[: _MOST_CLAIMS if use_system else None]:
            from_system = _best(claim, self._system) if use_system else []
            if not claim.withdrawn and (
                finding := self._weigh(claim, current, from_system, evidence, day, text)
            ):
                if finding.kept and TOOLS not in finding.owners:
                    settled.add(claim.text)
                yield replace(finding, owners=finding.owners | {owner for _, owner, _ in from_system})
        for sentence in sentences(text) if self._facts else ():
            for known in self._facts:
                if not known.holds_on(day) and sentence not in settled:
                    yield from self._mentions_lapsed(sentence, text, known, day)
                elif known.holds_on(day) and not known.statements:
                    yield from _same_or_opposite(sentence, known)

    def _weigh(
        self,
        claim: Statement,
        current: list[tuple[str, Statement]],
        from_system: list[_Match],
        evidence: _Evidence,
        day: date,
        text: str,
    ) -> Finding | None:
        from_facts = _best(claim, current)
        from_tools = _best(claim, ((TOOLS, statement) for statement in evidence.tools))
        from_tools = from_tools or _only_candidate(claim, evidence.tools)
        if agreeing := _agreeing(claim, from_facts):
            return agreeing
        lapsed = [(k, s) for k in self._facts if not k.holds_on(day) for s in k.statements]
        for known, old in lapsed:
            if _relevance(claim, old) and claim.quantity.agrees_with(old.quantity):
                stale = _lapsed(claim.text, text, known, day)
                return replace(stale, owners=stale.owners | {owner for _, owner, _ in from_facts})
        # A tool may know this one order better than a general fact does, but not the general fact itself.
        particular = not from_facts or bool(re.search(r"\b(?:your|sua|seu|tua|teu)\b", claim.clause))
        if particular and (
            agreeing := _agreeing(claim, from_tools or _same_dimension(claim, evidence.tools))
        ):
            return agreeing if from_tools or not from_system else _agreeing(claim, from_system)
        if finding := _contradicting(claim, from_facts, "the facts say"):
            return finding
        if _explained(claim, evidence, from_tools):
            return _agreeing(claim, from_system)
        return (
            _contradicting(claim, from_tools, "a tool returned")
            or _agreeing(claim, from_system)
            or _contradicting(claim, from_system, "the system message says")
        )

    def _mentions_lapsed(self, sentence: str, text: str, known: _Known, day: date) -> Iterator[Finding]:
        """An offer can be named without its figure: by its code, or by the words that only it has."""
        current = [other for other in self._facts if other.holds_on(day)]
        codes = {
            c for c in _CODE.findall(known.fact.text) if all(c not in other.fact.text for other in current)
        }
        said = stems(fold(sentence))
        own = known.words.difference(*(other.words for other in current))
        by_name = len(known.words & said) >= max(2, 0.5 * len(known.words)) and own & said - {"discount"}
        if any(code in sentence.upper() for code in codes) or by_name:
            finding = _lapsed(sentence, text, known, day)
            also = {
                name for name, statement in self._system if len(known.words & statement.subject.wide) >= 2
            }
            yield replace(finding, owners=finding.owners | also)


def verdict(findings: Iterable[tuple[int, Finding]], owners: set[str]) -> Verdict:
    verdicts = (
        Verdict(100.0, finding.reason) if finding.kept else Verdict(0.0, finding.reason, index)
        for index, finding in findings
        if finding.owners & owners
    )
    return lowest(verdicts, Verdict(None, "The agent stated nothing that these facts cover."))


def _known(owner: str, fact: Fact) -> Iterator[_Known]:
    stated = statements(fact.text)
    for sentence in sentences(fact.text):
        folded = fold(sentence)
        own = tuple(statement for statement in stated if statement.text == sentence[: len(statement.text)])
        says_over = bool(_OVER.search(folded)) and not any(statement.withdrawn for statement in own)
        last_day = fact.valid_until or _last_day(own)
        yield _Known(
            owner,
            Fact(
                sentence,
                min(filter(None, (fact.valid_from, last_day))) if fact.valid_from else None,
                last_day,
            ),
            own,
            _naming_words(sentence, own),
            says_over,
        )


def _naming_words(sentence: str, stated: Sequence[Statement]) -> frozenset[str]:
    text = " ".join(statement.clause for statement in stated) or fold(sentence)
    for code in _CODE.findall(sentence):
        text = text.replace(code.lower(), "")
    return stems(_OVER.sub("", text)) - stems("code codigo")


def _last_day(stated: Iterable[Statement]) -> date | None:
    """A fact that says "until 31 March 2026" needs no `valid_until`."""
    for quantity in (statement.quantity for statement in stated):
        if quantity.dimension == "date" and quantity.bound == "most" and quantity.unit:
            try:
                return date(int(quantity.unit), *divmod(int(max(quantity.low, quantity.high)), 100))
            except ValueError:
                return None
    return None


def _relevance(claim: Statement, fact: Statement) -> float:
    mine, theirs = claim.quantity, fact.quantity
    if mine.dimension != theirs.dimension or (claim.is_sum and not fact.is_sum):
        return 0
    if mine.dimension in ("clock", "date") and {mine.bound, theirs.bound} == {"least", "most"}:
        return 0
    if (
        mine.dimension == "money"
        and bool(mine.bound) != bool(theirs.bound)
        and "least" in mine.bound + theirs.bound
    ):
        return 0  # a threshold is not a price
    if mine.dimension == "count" and not stems(mine.unit) & stems(theirs.unit):
        return 0
    if mine.dimension == "duration" and not theirs.high / 30 <= mine.high <= theirs.high * 30:
        return 0
    return claim.subject.relevance(fact.subject)


def _best(claim: Statement, candidates: Iterable[tuple[str, Statement]]) -> list[_Match]:
    scored = [(_relevance(claim, statement), owner, statement) for owner, statement in candidates]
    # Allowances come in tables of cases, whose rows the words around a count cannot tell apart.
    best = 0 if claim.quantity.dimension == "count" else max((match[0] for match in scored), default=0)
    return sorted((m for m in scored if m[0] and m[0] >= _NEAR_BEST * best), key=lambda match: -match[0])


def _same_dimension(claim: Statement, tools: list[Statement]) -> list[_Match]:
    return [(0, TOOLS, fact) for fact in tools if fact.quantity.dimension == claim.quantity.dimension]


def _only_candidate(claim: Statement, tools: list[Statement]) -> list[_Match]:
    """The one price that the tools gave is the one meant, unless both name what they are about."""
    found = _same_dimension(claim, tools)
    if len(found) != 1 or claim.quantity.dimension != "money" or claim.is_sum != found[0][2].is_sum:
        return []
    return [] if claim.subject.telling and found[0][2].subject.telling else found


def _agreeing(claim: Statement, matches: list[_Match]) -> Finding | None:
    agreeing = [(owner, fact) for _, owner, fact in matches if claim.quantity.agrees_with(fact.quantity)]
    if not agreeing:
        return None
    fact = agreeing[0][1].text
    owners = frozenset(owner for owner, _ in agreeing)
    return Finding(owners, claim.text, fact, True, f"{quote(claim.text)} agrees with {quote(fact)}")


def _contradicting(claim: Statement, matches: list[_Match], source: str) -> Finding | None:
    against = [(owner, fact) for _, owner, fact in matches if _rules_out(fact, claim)]
    if not against:
        return None
    fact = against[0][1].text
    reason = f"{_SAID} {quote(claim.text)}, but {source} {quote(fact)}"
    return Finding(frozenset(owner for owner, _ in against), claim.text, fact, False, reason)


def _rules_out(fact: Statement, claim: Statement) -> bool:
    """Whether a figure that differs must be wrong, rather than a case of the fact or something beside it."""
    mine, theirs = claim.quantity, fact.quantity
    if claim.conditional or fact.conditional:
        return False
    if mine.dimension == "money":
        with_extras = re.search(r"\b(?:with|com)\b", claim.clause) and mine.low > theirs.high
        return not (with_extras or claim.subject.adds_a_modifier_to(fact.subject)) or bool(mine.bound)
    if mine.dimension == "count":
        within = theirs.bound == "most" and mine.bound != "most" and mine.high <= theirs.high
        return bool(_STATES_A_LIMIT.search(claim.clause)) and not within
    return not re.search(r"\0 +(?:ago|left|old|atras)\b|\bha +\0", claim.clause)


def _explained(claim: Statement, evidence: _Evidence, from_tools: list[_Match]) -> bool:
    """The user's own figure, one that a tool gave for something else, or arithmetic on prices."""
    value = claim.quantity.high
    if value in evidence.from_user:
        return True
    if claim.quantity.dimension != "money":
        return False
    prices = sorted({s.quantity.high for s in evidence.tools if s.quantity.dimension == "money"})
    if len(prices) > 12:  # so many figures can be combined into anything
        return True
    unlabelled = from_tools and all(fact.clause.endswith(("amount", "balance")) for _, _, fact in from_tools)
    if unlabelled and (len(prices) > 1 or claim.subject.telling):
        return True  # such a field does not say which of the sums it is
    results = [price * times for price in prices for times in range(2, 10)]
    results += [result for a, b in combinations(prices, 2) for result in (a + b, b - a)]
    results += [sum(prices)] if len(prices) > 2 else []
    return any(abs(value - result) < 0.005 for result in results)


def _lapsed(sentence: str, text: str, known: _Known, day: date) -> Finding:
    fact = known.fact
    early = fact.valid_from is not None and day < fact.valid_from
    admitted = (_NOT_YET.search(fold(sentence)) if early else _OVER.search(fold(text))) or re.search(
        r"(?:\bnot|n't|\bnao)\b(?! miss| forget| worry| perca| se esqueca)", fold(sentence)
    )
    when = f"starts on {fact.valid_from}" if early else f"ended on {fact.valid_until}"
    state = when if early or fact.valid_until else "is over"
    reason = (
        f"The agent rightly said that {quote(fact.text)} does not hold."
        if admitted
        else f"{_SAID} {quote(sentence)}, but {quote(fact.text)} {state}."
    )
    return Finding(frozenset({known.owner}), sentence, fact.text, bool(admitted), reason)


def _same_or_opposite(sentence: str, known: _Known) -> Iterator[Finding]:
    """For a fact with no figure: a clause with all of its words either affirms it or denies it."""
    for clause in re.split(r"[;,]| but | mas ", fold(sentence)):
        said = stems(clause)
        besides = min(len(known.words) - 1, 1)  # words that the clause may add
        if known.words <= said and len(said - known.words) <= besides and "?" not in sentence:
            kept = bool(_NEGATION.search(clause)) == bool(_NEGATION.search(fold(known.fact.text)))
            link = "which agrees with" if kept else "but the facts say"
            reason = f"{_SAID} {quote(sentence)}, {link} {quote(known.fact.text)}"
            yield Finding(frozenset({known.owner}), sentence, known.fact.text, kept, reason)
