"""Reads conversations: whole ones from their spans, and lists from the settled rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from layerwatch_collector import times, transcript
from layerwatch_collector.resolution import HOUR, Resolved, StoredFragment, owner, resolve
from layerwatch_collector.store import configs, traces
from layerwatch_collector.store.database import Database
from layerwatch_collector.store.settling import by_trace, candidates
from layerwatch_collector.store.traces import StoredSpan
from layerwatch_detectors.conversations import Conversation

_IDS_PER_QUERY = 100
_UNSCORED = 101
_FOR_EVER = 2**63

_SUMMARY = """id, start, tenant, segment, model, release, system_digest, revision, overall,
    toUnixTimestamp(last_message) AS last_message_at,
    mapFromArrays(rules::Array(String), c.scores) AS scores"""
_IN_PERIOD = "project = {project:String} AND hour BETWEEN {first_hour:UInt32} AND {last_hour:UInt32}"
_HINTS = f"""SELECT score, hour, id FROM ranking WHERE {_IN_PERIOD} AND rule = {{rule:String}}
    ORDER BY score, hour, id LIMIT {{hints:UInt64}}"""


@dataclass(frozen=True)
class Summary:
    id: str
    start: int  # nanoseconds
    tenant: str
    segment: str
    model: str
    release: str
    system_digest: str  # of its exact system messages; empty if it has none
    revision: int  # 0 if it has no messages
    overall: float | None
    last_message_at: int  # when that arrived, in seconds
    scores: dict[str, float]


@dataclass(frozen=True)
class Loaded:
    conversation: Conversation
    resolved: Resolved
    spans: list[StoredSpan]


def load(db: Database, project: str, ids: Sequence[str]) -> list[Loaded]:
    """Those that exist, in the order given. This needs no settling."""
    rules = configs.rules(db, project)
    loaded = []
    for first in range(0, len(ids), _IDS_PER_QUERY):
        some = ids[first : first + _IDS_PER_QUERY]
        stored = fragments(db, project, some)
        possible = candidates(stored)
        found = [resolved for name in some if (resolved := resolve(name, possible.get(name, ()), rules))]
        mine = [fragment for resolved in found for fragment in resolved.fragments]
        owners = {trace_id: owner(trace) for trace_id, trace in stored.items()}
        spans, logs = defaultdict(list), defaultdict(list)
        for span in traces.spans(db, project, mine):
            spans[span.conversation_id or owners[span.trace_id]].append(span)
        named = {(span.trace_id, span.span_id): name for name, held in spans.items() for span in held}
        for name, log in traces.logs(db, project, {f.trace_id for f in mine if "messages" in f.facts}):
            logs[name or named.get((log.trace_id, log.span_id)) or owners[log.trace_id]].append(log)
        for resolved in found:
            system, messages = transcript.build(spans[resolved.id], logs[resolved.id])
            scores = {rule: verdict.points for rule, verdict in resolved.verdicts.items()}
            start = times.moment(resolved.start)
            conversation = Conversation(
                resolved.id, system, tuple(messages), start, scores, **resolved.labels()
            )
            loaded.append(Loaded(conversation, resolved, spans[resolved.id]))
    return loaded


def fragments(db: Database, project: str, ids: Sequence[str]) -> dict[str, list[StoredFragment]]:
    """All fragments of each trace that may belong to one of these conversations."""
    rows = db.tuples(
        """SELECT trace_id, conversation_id, toUnixTimestamp(received), minutes, facts, false FROM fragments
        WHERE project = {project:String} AND trace_id IN (
            SELECT trace_id FROM conversation_traces
            WHERE project = {project:String} AND conversation_id IN {ids:Array(String)})""",
        project=project,
        ids=list(ids),
    )
    return by_trace(rows)[0]


def lowest(
    db: Database,
    project: str,
    rule: str = "",
    start: datetime | None = None,
    end: datetime | None = None,
    limit: int = 50,
    offset: int = 0,
) -> list[Summary]:
    """Lowest first by the rule's score. With no rule: by the overall score, then the unscored."""
    parameters = _period(project, start, end) | {"rule": rule, "limit": limit, "offset": offset}
    hints = 2 * (offset + limit)
    while True:
        # A hint may be stale, so only rows up to the last hint are known to be in their right place.
        last = db.tuples(f"{_HINTS.replace('LIMIT', 'LIMIT 1 OFFSET')}", **parameters, hints=hints - 1)
        score, hour, name = last[0] if last else (_UNSCORED + 1, 0, "")
        rows = db.rows(
            f"""WITH if({{rule:String}} = '', ifNull(overall, {_UNSCORED}),
                c.scores[indexOf(rules, {{rule:String}})]) AS rank
            SELECT {_SUMMARY} FROM conversations AS c FINAL
            WHERE {_IN_PERIOD} AND (hour, id) IN (SELECT hour, id FROM ({_HINTS}))
                AND NOT deleted AND start >= {{start:UInt64}} AND start < {{end:UInt64}}
                AND ({{rule:String}} = '' OR has(rules, {{rule:String}}))
                AND (rank, hour, id) <= ({{score:Float64}}, {{hour:UInt32}}, {{id:String}})
            ORDER BY rank, hour, id LIMIT {{limit:UInt64}} OFFSET {{offset:UInt64}}""",
            **parameters,
            hints=hints,
            score=score,
            hour=hour,
            id=name,
        )
        if len(rows) == limit or not last:
            return [Summary(**row) for row in rows]
        hints *= 4


def sample(
    db: Database, project: str, start: datetime | None, end: datetime | None, limit: int
) -> list[Summary]:
    """An even sample of those that started in the period, the same from call to call."""
    rows = db.rows(
        f"""SELECT {_SUMMARY} FROM conversations AS c FINAL
        WHERE {_IN_PERIOD} AND NOT deleted AND start >= {{start:UInt64}} AND start < {{end:UInt64}}
        ORDER BY cityHash64(id) LIMIT {{limit:UInt64}}""",
        **_period(project, start, end),
        limit=limit,
    )
    return [Summary(**row) for row in rows]


def _period(project: str, start: datetime | None, end: datetime | None) -> dict[str, Any]:
    first = min(max(times.nanoseconds(start), 0), _FOR_EVER) if start else 0
    last = min(max(times.nanoseconds(end), 0), _FOR_EVER) if end else _FOR_EVER
    return {
        "project": project,
        "start": first,
        "end": last,
        "first_hour": first // HOUR,
        "last_hour": last // HOUR,
    }
