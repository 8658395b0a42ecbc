"""Gate runs: what was announced, the case spans that arrived, and the verdict that follows."""

from dataclasses import dataclass
from typing import Any

import orjson

from layerwatch_collector.store import documents
from layerwatch_collector.store.database import Database
from layerwatch_detectors.gate import runs, verdict

_BODY = "run"
_HEADER = "run-header"  # small, so that lists need not read every lock


@dataclass(frozen=True)
class Header:
    project: str
    id: str
    commit: str
    branch: str
    suite: str
    announced: int  # nanoseconds


def announce(db: Database, project: str, run_id: str, body: Any) -> None:
    run = runs.parse_run(body)
    now = db.clock()
    # With no attempt to tell them apart, spans from before a repeated announcement could pass for new ones.
    repeated = not run.attempt and documents.get(db, _HEADER, project, run_id) is not None
    stored = {"run": body, "spans_after": now if repeated else 0}
    header = {"commit": run.commit, "branch": run.branch, "suite": run.suite, "announced": now}
    rows = [documents.row(_BODY, project, run_id, stored), documents.row(_HEADER, project, run_id, header)]
    db.insert("documents", documents.COLUMNS, rows)


def result(db: Database, project: str, run_id: str) -> dict[str, Any] | None:
    stored = documents.get(db, _BODY, project, run_id)
    if stored is None:
        return None
    spans = db.column(
        """SELECT DISTINCT attributes FROM case_spans WHERE project = {project:String}
        AND run_id = {run:String} AND toUnixTimestamp64Nano(received) > {after:Int64}""",
        project=project,
        run=run_id,
        after=stored["spans_after"],
    )
    results = [case for attributes in spans if (case := runs.result_from_span(orjson.loads(attributes)))]
    return dict(verdict.decide(runs.parse_run(stored["run"]), results, run_id))


def has_spans(db: Database, project: str, run_id: str) -> bool:
    sql = "SELECT 1 FROM case_spans WHERE project = {project:String} AND run_id = {run:String} LIMIT 1"
    return bool(db.tuples(sql, project=project, run=run_id))


def commit_result(db: Database, project: str, commit: str) -> dict[str, Any] | None:
    """The worst of the commit's suites, each by its latest run."""
    latest = {header.suite: header for header in reversed(headers(db, project, commit=commit))}
    answers = [answer for suite in sorted(latest) if (answer := result(db, project, latest[suite].id))]
    return dict(verdict.combine(answers)) if answers else None


def headers(
    db: Database,
    project: str,
    *,
    commit: str | None = None,
    branch: str | None = None,
    limit: int = 10_000,
    offset: int = 0,
) -> list[Header]:
    """The latest first."""
    rows = db.tuples(
        """SELECT key, body FROM documents FINAL WHERE kind = {kind:String} AND project = {project:String}
            AND ({any_commit:Bool} OR JSONExtractString(body, 'commit') = {commit:String})
            AND ({any_branch:Bool} OR JSONExtractString(body, 'branch') = {branch:String})
        ORDER BY version DESC LIMIT {limit:UInt64} OFFSET {offset:UInt64}""",
        kind=_HEADER,
        project=project,
        any_commit=commit is None,
        commit=commit or "",
        any_branch=branch is None,
        branch=branch or "",
        limit=limit,
        offset=offset,
    )
    return [Header(project, key, **orjson.loads(body)) for key, body in rows]


def projects(db: Database) -> list[str]:
    return db.column("SELECT DISTINCT project FROM documents WHERE kind = {kind:String}", kind=_HEADER)
