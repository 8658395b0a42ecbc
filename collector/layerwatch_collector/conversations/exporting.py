"""A filtered list as a conversations file."""

from collections.abc import Iterator

import orjson

from layerwatch_collector.conversations.indexing import SearchIndex
from layerwatch_collector.core import Core
from layerwatch_collector.model.errors import Rejected
from layerwatch_collector.projects import require_project
from layerwatch_collector.store import conversations, filtering
from layerwatch_collector.store.filtering import Filter
from layerwatch_detectors.files.conversations import conversation_json

_PATIENCE = 90  # seconds
_ALL = 2**40


def export(
    core: Core, index: SearchIndex, project: str, wanted: Filter, limit: int | None = None
) -> Iterator[bytes]:
    """Which conversations is settled at once, so that a failure comes before the first line."""
    require_project(core.db, project)
    core.settler.settle(project)
    if wanted.terms and (left := index.catch_up(project, _PATIENCE)):
        raise Rejected(
            503, f"{left:,} conversations are not searchable yet, so the export would be incomplete"
        )
    ids = [name for _, name in filtering.places(core.db, project, wanted, limit or _ALL)]
    return (
        b"".join(orjson.dumps(conversation_json(one.conversation)) + b"\n" for one in part.values() if one)
        for part in conversations.in_parts(core.db, project, ids)
    )
