"""Connections to ClickHouse: embedded in a folder, or a server behind a URL, with the same SQL."""

import fcntl
import os
import queue
import re
import shutil
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast
from urllib.parse import unquote, urlsplit

import clickhouse_connect
import orjson
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError
from urllib3.exceptions import HTTPError

from layerwatch_detectors.errors import InputError

_CONNECTIONS = 8
_LEAST_FREE_BYTES = 16 * 2**20
_SETTINGS = {
    "session_timezone": "UTC",
    "async_insert": 0,  # writes are combined before they get here
    "max_partitions_per_insert_block": 0,  # imported history can span years
    "compile_expressions": 0,  # compiling costs more than these queries take
    "input_format_parallel_parsing": 0,
    "output_format_parallel_formatting": 0,
    "input_format_json_read_objects_as_strings": 1,
    "input_format_json_read_arrays_as_strings": 1,
    "output_format_json_quote_64bit_integers": 0,
    "mutations_sync": 2,
}
_CLUSTER_SETTINGS = {
    "distributed_foreground_insert": 1,
    "insert_quorum": "auto",
    "insert_deduplicate": 0,
    "load_balancing": "in_order",
    "prefer_global_in_and_join": 1,
}


class StoreUnavailable(Exception):
    """ClickHouse failed. Whatever the cause, the caller's data is fine and it can try again."""


class Database:
    def __init__(
        self, *, folder: Path | None = None, url: str = "", name: str = "", cluster: str = ""
    ) -> None:
        self.folder = None if url else folder
        self.name = name or urlsplit(url).path.strip("/") or "layerwatch"
        self.cluster = cluster
        for identifier in filter(None, (self.name, cluster)):
            if not re.fullmatch(r"[A-Za-z_]\w*", identifier, re.ASCII):
                raise InputError(f"{identifier!r}: database and cluster names take letters, digits and _")
        self._url = url
        self._idle: queue.LifoQueue[Client] = queue.LifoQueue()
        self._slots = threading.BoundedSemaphore(_CONNECTIONS)
        self._closed = False
        self._claim = _claim_folder(self.folder) if self.folder else None
        try:
            # Embedded ClickHouse lives only as long as some connection does, so this one stays open.
            self._first = self._connect(None)
            self._first.command(f"CREATE DATABASE IF NOT EXISTS {self.name}{self.on_cluster}")
        except (ClickHouseError, HTTPError, OSError) as error:
            if self._claim:
                self._claim.close()
            place = self.folder or urlsplit(url).netloc.rpartition("@")[2]
            raise InputError(f"cannot open ClickHouse at {place}: {_brief(error)}") from None

    @property
    def on_cluster(self) -> str:
        return f" ON CLUSTER {self.cluster}" if self.cluster else ""

    def local(self, table: str) -> str:
        """The table that holds the rows. In a cluster the plain name only distributes."""
        return f"{table}_local" if self.cluster else table

    def rows(self, sql: str, **parameters: Any) -> list[dict[str, Any]]:
        return self._json(sql, parameters, "JSONEachRow")

    def tuples(self, sql: str, **parameters: Any) -> list[list[Any]]:
        return self._json(sql, parameters, "JSONCompactEachRow")

    def column(self, sql: str, **parameters: Any) -> list[Any]:
        return [row[0] for row in self.tuples(sql, **parameters)]

    def value(self, sql: str, **parameters: Any) -> Any:
        return self.tuples(sql, **parameters)[0][0]

    def binary(self, sql: str, **parameters: Any) -> bytes:
        with self._client() as client:
            return client.raw_query(sql, parameters, fmt="RowBinary")

    def execute(self, sql: str, **parameters: Any) -> None:
        with self._client() as client:
            client.command(sql, parameters)

    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """A dict or list given for a String column is stored as its JSON."""
        self.insert_encoded(table, columns, [b"".join(map(encode_row, rows))])

    def insert_encoded(self, table: str, columns: Sequence[str], blocks: Sequence[bytes | bytearray]) -> None:
        if any(blocks):
            with self._client() as client:
                filled = (cast(bytes, block) for block in blocks if block)
                client.raw_insert(table, columns, filled, fmt="JSONCompactEachRow")

    def delete(self, table: str, condition: str, **parameters: Any) -> None:
        """Rewrites the files that hold the rows, and returns when they are gone."""
        if self.tuples(f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1", **parameters):
            self.execute(
                f"ALTER TABLE {self.local(table)}{self.on_cluster} DELETE WHERE {condition}", **parameters
            )

    def copy_out(self, table: str, file: IO[bytes]) -> None:
        with self._client() as client, client.raw_stream(f"SELECT * FROM {table}", fmt="Native") as stream:
            shutil.copyfileobj(cast(IO[bytes], stream), file, 2**20)

    def copy_in(self, table: str, file: IO[bytes]) -> None:
        with self._client() as client:
            client.raw_insert(
                table, None, (block for block in iter(lambda: file.read(2**20), b"")), fmt="Native"
            )

    def clock(self) -> int:
        """Nanoseconds by the store's clock, which all collectors share."""
        return int(self.value("SELECT toUnixTimestamp64Nano(now64(9))"))

    def check(self) -> None:
        if self.folder and shutil.disk_usage(self.folder).free < _LEAST_FREE_BYTES:
            raise StoreUnavailable("the disk is full")
        self.value("SELECT 1")

    def close(self) -> None:
        self._closed = True
        for _ in range(_CONNECTIONS):  # waits for queries under way
            self._slots.acquire()
        while not self._idle.empty():
            self._idle.get().close()
        self._slots.release(_CONNECTIONS)
        self._first.close()
        if self._claim:
            self._claim.close()

    def _json(self, sql: str, parameters: dict[str, Any], form: str) -> list[Any]:
        with self._client() as client:
            lines = client.raw_query(sql, parameters, fmt=form).splitlines()
        try:
            return [orjson.loads(line) for line in lines]
        except orjson.JSONDecodeError:  # a server that fails after its 200 appends the error
            raise StoreUnavailable(f"the answer broke off: {lines[-1][:200]!r}") from None

    @contextmanager
    def _client(self) -> Iterator[Client]:
        with self._slots:
            if self._closed:
                raise StoreUnavailable("the collector is stopping")
            try:
                try:
                    client = self._idle.get_nowait()
                except queue.Empty:
                    client = self._connect(self.name)
                try:
                    yield client
                finally:
                    self._idle.put(client)
            except (ClickHouseError, HTTPError, OSError) as error:
                raise StoreUnavailable(_brief(error)) from error

    def _connect(self, database: str | None) -> Client:
        settings: dict[str, Any] = _SETTINGS | (_CLUSTER_SETTINGS if self.cluster else {})
        if self.folder:
            return clickhouse_connect.get_client(
                interface="chdb", path=str(self.folder / "clickhouse"), database=database, settings=settings
            )
        url = urlsplit(self._url)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise InputError("the ClickHouse URL must look like http://user:password@host:8123/database")
        return clickhouse_connect.get_client(
            interface=url.scheme,
            host=url.hostname,
            port=url.port or (8443 if url.scheme == "https" else 8123),
            username=unquote(url.username or "default"),
            password=unquote(url.password or "") or os.environ.get("LAYERWATCH_CLICKHOUSE_PASSWORD", ""),
            database=database,
            settings=settings,
            connect_timeout=3,
            autogenerate_session_id=False,
            form_encode_query_params=True,
        )


def encode_row(row: Sequence[Any]) -> bytes:
    return orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)


def _brief(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:400]


def _claim_folder(folder: Path) -> IO[str]:
    try:
        if not folder.exists():
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            # The default folder lies in the agent's repository, and holds users' conversations.
            (folder / ".gitignore").write_text("*\n")
        claim = (folder / "collector.pid").open("a+")
    except OSError as error:
        raise InputError(f"cannot use {folder} as the data folder: {error.strerror}") from None
    try:
        fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        claim.seek(0)
        with claim:
            raise InputError(
                f"the data folder {folder} is already in use by another Layerwatch process "
                f"(pid {claim.read().strip()}). Stop it, choose another --data, or share a ClickHouse server."
            ) from None
    claim.truncate(0)
    print(os.getpid(), file=claim, flush=True)
    return claim
