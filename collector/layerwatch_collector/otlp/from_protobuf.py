"""Decodes binary OTLP. This is the hottest code in the collector."""

import base64
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from layerwatch_collector.model.errors import Rejected
from layerwatch_collector.otlp import size_guard, utf8_repair
from layerwatch_collector.otlp.records import (
    MAX_NESTING,
    Attributes,
    BadRecord,
    Log,
    Refusals,
    Span,
    check_count,
    check_ids,
    optional_id,
)

M = TypeVar("M", bound=Message)


def spans(body: bytes, refusals: Refusals) -> Iterator[Span]:
    seen = 0
    for group in _parse(ExportTraceServiceRequest, body).resource_spans:
        resource = _resource(group.resource.attributes)
        for scoped in group.scope_spans:
            check_count(seen := seen + len(scoped.spans))
            scope = (scoped.scope.name, scoped.scope.version)
            for span in scoped.spans:
                try:
                    yield _span(span, resource, scope)
                except BadRecord as reason:
                    refusals.records[str(reason)] += 1


def logs(body: bytes, refusals: Refusals) -> Iterator[Log]:
    seen = 0
    for group in _parse(ExportLogsServiceRequest, body).resource_logs:
        resource = _resource(group.resource.attributes)
        for scoped in group.scope_logs:
            check_count(seen := seen + len(scoped.log_records))
            for record in scoped.log_records:
                try:
                    yield Log(
                        optional_id(record.trace_id.hex(), 32),
                        optional_id(record.span_id.hex(), 16),
                        record.time_unix_nano or record.observed_time_unix_nano,
                        record.event_name,
                        _value(record.body, 0),
                        _attributes(record.attributes),
                        resource,
                    )
                except BadRecord as reason:
                    refusals.records[str(reason)] += 1


def _parse(kind: type[M], body: bytes) -> M:
    size_guard.check_protobuf(kind.DESCRIPTOR, body)
    try:
        try:
            return kind.FromString(body)
        except DecodeError:
            return kind.FromString(utf8_repair.repair(kind.DESCRIPTOR, body))
    except DecodeError as error:
        message = f"the body is not OTLP protobuf, or nests values more than {MAX_NESTING} levels deep"
        raise Rejected(400, f"{message} ({error})") from None


def _resource(pairs: Sequence[KeyValue]) -> Attributes:
    try:
        return _attributes(pairs)
    except BadRecord:
        raise Rejected(400, f"a resource attribute is nested more than {MAX_NESTING} levels deep") from None


def _span(span: trace_pb2.Span, resource: Attributes, scope: tuple[str, str]) -> Span:
    trace_id, span_id = span.trace_id.hex(), span.span_id.hex()
    check_ids(trace_id, span_id)
    record = Span(
        trace_id,
        span_id,
        optional_id(span.parent_span_id.hex(), 16),
        span.name,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        _attributes(span.attributes),
        resource,
        scope,
        span.kind,
    )
    record.trace_state = span.trace_state
    record.cut = bool(span.dropped_attributes_count or span.dropped_events_count or span.dropped_links_count)
    if span.HasField("status"):
        record.status, record.status_message = span.status.code, span.status.message
    if events := span.events:
        record.events = [
            {"time": event.time_unix_nano, "name": event.name, "attributes": _attributes(event.attributes)}
            for event in events
        ]
    if links := span.links:
        record.links = [
            {
                "trace_id": optional_id(link.trace_id.hex(), 32),
                "span_id": optional_id(link.span_id.hex(), 16),
                "attributes": _attributes(link.attributes),
            }
            for link in links
        ]
    return record


def _attributes(pairs: Sequence[KeyValue], depth: int = 0) -> Attributes:
    # The common types are tried first, because asking which field is set costs more than reading it.
    return {
        pair.key: (value := pair.value).string_value
        or value.int_value
        or value.double_value
        or _value(value, depth)
        for pair in pairs[:]  # one call, where iterating makes one for each pair
    }


def _value(value: AnyValue, depth: int) -> Any:
    field = value.WhichOneof("value")
    if field in ("array_value", "kvlist_value") and depth >= MAX_NESTING:
        raise BadRecord("nesting")
    if field == "array_value":
        return [_value(item, depth + 1) for item in value.array_value.values]
    if field == "kvlist_value":
        return _attributes(value.kvlist_value.values, depth + 1)
    if field == "bytes_value":
        return base64.b64encode(value.bytes_value).decode()
    return None if field is None or field.endswith("_strindex") else getattr(value, field)
