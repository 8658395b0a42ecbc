"""Conversations with a tool call, as a model call's span."""

import json

from support import otlp


def with_tool(conversation, result, reply, *, system="", start=None, asks="Cancel my order.", call="1"):
    def message(role, **part):
        return {"role": role, "parts": [part]}

    history = [
        *([message("system", type="text", content=system)] if system else []),
        message("user", type="text", content=asks),
        message("assistant", type="tool_call", id=call, name="cancel_order", arguments={}),
        message("tool", type="tool_call_response", id=call, response=result),
    ]
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.conversation.id": conversation,
        "gen_ai.input.messages": json.dumps(history),
        "gen_ai.output.messages": json.dumps([message("assistant", type="text", content=reply)]),
    }
    return otlp.span(attributes, start=start, name="chat")
