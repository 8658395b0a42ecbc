"""Reads chat messages in the shapes that providers and frameworks use. Anything else reads as nothing."""

from typing import Any

import orjson

from layerwatch_collector.conventions.model import Reading
from layerwatch_detectors.conversations import Message, ToolCall

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system", "function": "tool"}
_CALLS = ("tool_call", "tool-call", "tool_use", "function_call")
_RESULTS = ("tool_call_response", "tool-result", "tool_result", "function_call_output")
_TEXTS = (None, "text", "input_text", "output_text")
_ENVELOPE = {"role", "choices"}


def structured(value: Any) -> Any:
    """Spans hold the same structure either as it is or as JSON text."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        try:
            return orjson.loads(value)
        except orjson.JSONDecodeError:
            pass
    return value


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    try:
        return orjson.dumps(value).decode()
    except orjson.JSONEncodeError:  # nested deeper than orjson writes
        return ""


def messages(value: Any, role: str) -> list[Message]:
    """A request, a response, a list of messages, one message or bare text from `role`."""
    value = structured(value)
    if isinstance(value, str):
        # JSON that was cut short is not something that anyone said.
        return [Message(role, value)] if value and not value.startswith(('[{"', '{"')) else []
    if isinstance(value, dict):
        if "choices" in value:
            value = [_first(choice, "message") for choice in _dicts(value["choices"])[:1]]
        elif "role" not in value and ("messages" in value or "prompt" in value):
            system = [Message("system", text) for text in _texts(value.get("system"))]
            inner = _first(value, "messages", "prompt")
            return system + ([Message(role, inner)] if isinstance(inner, str) else _listed(inner, role))
    return _listed(value, role)


def answer(value: Any) -> list[Message]:
    """What a model gave: as `messages`, or its content blocks, or a structured output as its JSON."""
    value = structured(value)
    if isinstance(value, list) and all(
        "role" not in item and "content" not in item for item in _dicts(value)
    ):
        found = message({"content": value}, "assistant")
    else:
        found = messages(value, "assistant")
    is_data = isinstance(value, dict | list) and not any(_ENVELOPE & item.keys() for item in _dicts(value))
    return found or ([Message("assistant", as_text(value))] if value and is_data else [])


def system_messages(value: Any) -> list[Message]:
    return [Message("system", text) for text in _texts(structured(value))]


def message(item: dict[str, Any], role: str) -> list[Message]:
    """Several, where tool results travel inside another role's message."""
    if item.get("type") in _CALLS + _RESULTS:
        item = {"role": "assistant", "parts": [item]}
    named = _first(item, "role", "type")
    if isinstance(named, str):
        named = _ROLES.get(named.lower(), named.lower())
        role = named if named in ("system", "user", "assistant", "tool") else role
    content = _first(item, "parts", "content")
    parts = _dicts(content) if isinstance(content, list) else []
    results = [Message("tool", _result(part)) for part in parts if part.get("type") in _RESULTS]
    calls = [tool_call(part) for part in parts if part.get("type") in _CALLS]
    calls += tool_calls(item.get("tool_calls"))
    text = "\n".join(_texts(content))
    if role == "tool" and not text and not results:
        text = as_text(content)
    return results + ([Message(role, text, tuple(calls))] if text or calls else [])


def tool_calls(value: Any) -> list[ToolCall]:
    return [tool_call(call) for call in _dicts(structured(value))]


def tool_call(call: dict[str, Any]) -> ToolCall:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    return ToolCall(
        as_text(_first(function, "name", "toolName")),
        as_text(_first(function, "arguments", "input", "args")),
        as_text(_first(call, "call_id", "id", "toolCallId")),
    )


def tool_reading(name: Any, arguments: Any, result: Any, call_id: Any = None) -> Reading:
    call = ToolCall(as_text(name), as_text(arguments), as_text(call_id))
    return Reading(tool=(Message("assistant", tool_calls=(call,)), Message("tool", as_text(result))))


def outer_reading(given: Any, returned: Any) -> Reading:
    """A root span's input and output. Plain text is the turn itself; a structure may hold messages."""
    given, returned = structured(given), structured(returned)
    is_turn = all(isinstance(value, str) and value for value in (given, returned))
    return Reading(messages(given, "user"), messages(returned, "assistant"), is_turn)


def _listed(value: Any, role: str) -> list[Message]:
    return [found for item in _dicts(value) for found in message(item, role)]


def _result(part: dict[str, Any]) -> str:
    value = _first(part, "response", "result", "output", "content")
    if isinstance(value, dict) and value.keys() == {"type", "value"}:
        value = value["value"]
    return as_text(value)


def _texts(content: Any) -> list[str]:
    parts = content if isinstance(content, list) else [content]
    texts = (
        _first(part, "text", "content") if isinstance(part, dict) and part.get("type") in _TEXTS else part
        for part in parts
    )
    return [text for text in texts if isinstance(text, str) and text]


def _dicts(value: Any) -> list[dict[str, Any]]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def _first(item: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := item.get(key)) is not None:
            return value
    return None
