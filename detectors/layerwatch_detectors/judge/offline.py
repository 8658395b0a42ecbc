"""Judges conversations that are all at hand, waiting out the provider's rate limits."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from time import sleep
from typing import TypeVar

from layerwatch_detectors.conversations import Conversation
from layerwatch_detectors.judge.engine import Judge
from layerwatch_detectors.judge.listing import Contradiction, Coverage, contradictions, coverage
from layerwatch_detectors.judge.rules.extraction import Extracted, extract_rules
from layerwatch_detectors.judge.rules.rulebook import ActiveRule
from layerwatch_detectors.judge.scorer import Scorer
from layerwatch_detectors.judge.text.system_versions import Use, blanked, version_texts
from layerwatch_detectors.judge.verdicts import LlmError, Tokens, Verdict, failed
from layerwatch_detectors.overall import overall_score

T = TypeVar("T")

_BATCH = 32
_BATCHES_AHEAD = 2
_ATTEMPTS = 4
_LONGEST_WAIT = 120.0
_GIVE_UP_AFTER = 3  # calls in a row that used up their attempts


@dataclass(frozen=True)
class Judgement:
    conversation: Conversation
    verdicts: dict[str, Verdict]
    overall: float | None
    coverage: Coverage


@dataclass(frozen=True)
class SystemVersion:
    text: str
    rules: tuple[ActiveRule, ...]


@dataclass(frozen=True)
class _Batch:
    conversations: Sequence[Conversation]
    rules: Sequence[tuple[ActiveRule, ...]]
    asked: Iterator[dict[str, Verdict]]
    warm: Future[None]


def _warms_up(active: ActiveRule) -> bool:
    return active.scorer is not None and type(active.scorer).warm_up is not Scorer.warm_up


def _load_models(rules: Iterable[ActiveRule]) -> None:
    for active in filter(_warms_up, rules):
        with suppress(Exception):  # scoring meets it again, and reports it
            for model in active.scorer.models() if active.scorer else ():
                model.get()


class OfflineRun:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.versions: list[SystemVersion] = []
        self.tokens = Tokens()
        self.notes: list[str] = []
        self._templates: dict[str, str] = {}  # each system message's version, as its text
        self._by_template: dict[str, SystemVersion] = {}
        self._known: dict[Extracted, None] = {}
        self._lock = threading.Lock()
        self._exhausted: list[LlmError] = []

    def learn_templates(self, conversations: Sequence[Conversation]) -> None:
        """What is filled into a system message shows only across conversations."""
        uses = [Use.of(one) for one in conversations if one.system and one.system not in self._templates]
        self._templates |= zip((use.text for use in uses), version_texts(uses), strict=True)

    def score(self, conversations: Sequence[Conversation]) -> Iterator[Judgement]:
        """In the order given."""
        self.learn_templates(conversations)
        llm = self.judge.llm_settings
        pool, beside = ThreadPoolExecutor(llm.concurrency if llm else 1), ThreadPoolExecutor(1)
        # The LLM and the local models work outside Python's lock, so they are kept some batches ahead.
        ahead: deque[_Batch] = deque()
        try:
            for start in range(0, len(conversations), _BATCH):
                batch = conversations[start : start + _BATCH]
                rules = [self.rules_for(conversation) for conversation in batch]
                # Loading a model needs that lock again after every file, so it is not done beside the rest.
                _load_models(active for some in set(rules) for active in some)
                asked, warm = pool.map(self._ask, batch, rules), beside.submit(self._warm_up, batch, rules)
                ahead.append(_Batch(batch, rules, asked, warm))
                if len(ahead) > _BATCHES_AHEAD:
                    yield from self._finish(ahead.popleft())
            while ahead:
                yield from self._finish(ahead.popleft())
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            beside.shutdown(wait=False, cancel_futures=True)

    def _finish(self, batch: _Batch) -> Iterator[Judgement]:
        early = [
            self.judge.score_locally(one, [a for a in active if not _warms_up(a)])
            for one, active in zip(batch.conversations, batch.rules, strict=True)
        ]
        batch.warm.result()
        for conversation, active, found in zip(batch.conversations, batch.rules, early, strict=True):
            rest = [a for a in active if a.rule.name not in found]
            found |= self.judge.score_locally(conversation, rest) | next(batch.asked)
            verdicts = {a.rule.name: found[a.rule.name] for a in active if a.rule.name in found}
            scores = {name: verdict.score for name, verdict in verdicts.items()}
            overall = overall_score(scores, {a.rule.name: a.rule for a in active})
            yield Judgement(conversation, verdicts, overall, coverage(active, scores))

    def _warm_up(self, batch: Sequence[Conversation], rules: Sequence[tuple[ActiveRule, ...]]) -> None:
        for some in set(rules):
            self.judge.warm_up([c for c, own in zip(batch, rules, strict=True) if own is some], some)

    def rules_for(self, conversation: Conversation) -> tuple[ActiveRule, ...]:
        return self._version(conversation.system).rules if conversation.system else self.judge.rules(())

    def contradictions(self, conversations: Sequence[Conversation]) -> Iterator[Contradiction]:
        """Each system message against the facts of the last day on which it was used."""
        last_day: dict[SystemVersion, date] = {}
        for conversation in conversations:
            if conversation.system:
                version = self._version(conversation.system)
                day = (conversation.time or datetime.now(UTC)).date()
                last_day[version] = max(day, last_day.get(version, day))
        for version, day in last_day.items():
            yield from contradictions(version.rules, version.text, day)

    def _version(self, system: str) -> SystemVersion:
        if (text := self._templates.get(system) or blanked(system)) not in self._by_template:
            self._by_template[text] = self._new_version(text)
        return self._by_template[text]

    def _new_version(self, system: str) -> SystemVersion:
        known = list(self._known)
        try:
            extracted = self._patiently(lambda: self.judge.extract(system, known))
        except LlmError as error:
            self.notes.append(f"Rules were extracted without the LLM. {error}")
            extracted = extract_rules(system, known)
        self._known.update(dict.fromkeys(extracted))
        self.versions.append(SystemVersion(system, self.judge.rules(extracted)))
        return self.versions[-1]

    def _ask(self, conversation: Conversation, rules: tuple[ActiveRule, ...]) -> dict[str, Verdict]:
        if not self.judge.for_llm(rules):
            return {}
        try:
            return self._patiently(lambda: self.judge.score_by_llm(conversation, rules))
        except LlmError as error:
            return self.judge.all_alike(rules, failed(error.failure, str(error)))

    def _patiently(self, call: Callable[[], tuple[T, Tokens]]) -> T:
        attempt = 0
        while True:
            attempt += 1
            pause = self.judge.llm_pause
            if self._exhausted and (len(self._exhausted) >= _GIVE_UP_AFTER or pause > _LONGEST_WAIT):
                raise LlmError(self._exhausted[-1].failure, str(self._exhausted[-1]))
            sleep(min(pause, _LONGEST_WAIT))
            try:
                result, tokens = call()
            except LlmError as error:
                self._spend(error.tokens)
                if not error.temporary:
                    raise
                too_long = self.judge.llm_pause > _LONGEST_WAIT
                if attempt == _ATTEMPTS or error.failure in ("access", "context") or too_long:
                    self._exhausted.append(error)
                    raise
            else:
                self._spend(tokens)
                self._exhausted.clear()
                return result

    def _spend(self, tokens: Tokens) -> None:
        with self._lock:
            self.tokens += tokens
