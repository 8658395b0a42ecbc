"""Each message once, however the agent carries its history."""

import itertools
import json

from layerwatch_collector import transcript
from layerwatch_collector.otlp.records import Span

_clock = itertools.count(1)


def span(trace, attributes, parent=None, events=None):
    now = next(_clock)
    return Span(
        trace,
        str(now),
        parent.span_id if parent else "",
        "span",
        now,
        now,
        attributes,
        {},
        ("", ""),
        events=events,
    )


def call(trace, history, reply, parent=None, system=None):
    """`history` alternates between the user and the assistant, and ends with the user."""
    roles = itertools.cycle(["user", "assistant"])
    messages = [{"role": next(roles), "content": text} for text in history[::-1]][::-1]
    messages[:0] = [{"role": "system", "content": system}] if system else []
    return span(
        trace, {"gen_ai.input.messages": json.dumps(messages), "gen_ai.output.messages": reply}, parent
    )


def said(*spans):
    return [message.content for message in transcript.build(spans, [])[1]]


def test_a_sliding_window_of_history():
    calls = call("1", ["a"], "A"), call("2", ["a", "A", "b"], "B"), call("3", ["B", "c"], "C")
    assert said(*calls) == ["a", "A", "b", "B", "c", "C"]


def test_a_user_who_repeats_themselves_with_and_without_history():
    assert said(call("1", ["yes"], "ok"), call("2", ["yes"], "ok")) == ["yes", "ok"] * 2
    calls = (
        call("1", ["yes"], "ok"),
        call("2", ["yes", "ok", "yes"], "ok"),
        call("3", ["yes", "ok"] * 2 + ["yes"], "ok"),
    )
    assert said(*calls) == ["yes", "ok"] * 3


def test_a_lost_turn_is_taken_from_the_next_calls_history():
    assert said(call("1", ["a"], "A"), call("3", ["a", "A", "b", "B", "c"], "C")) == [
        "a",
        "A",
        "b",
        "B",
        "c",
        "C",
    ]


def test_a_retried_call_and_a_call_instrumented_twice():
    failed, outer = call("1", ["a"], None), call("1", ["a"], "A")
    assert said(failed, outer, call("1", ["a"], "A", parent=outer)) == ["a", "A"]


def test_a_turn_hides_its_inner_prompts_but_keeps_its_tools_and_system_message():
    turn = span("1", {"layerwatch.turn.input": "a latte", "layerwatch.turn.output": "That is $4."})
    inner = call("1", ["Classify: a latte"], "order", parent=turn, system="Sell coffee.")
    tool = span("1", {"gen_ai.tool.name": "price", "gen_ai.tool.call.result": "4"}, parent=turn)
    system, messages = transcript.build([turn, inner, tool], [])
    assert system == "Sell coffee."
    assert [(m.role, m.content) for m in messages] == [
        ("user", "a latte"),
        ("assistant", ""),
        ("tool", "4"),
        ("assistant", "That is $4."),
    ]


def test_the_oldest_genai_span_events():
    events = [
        {
            "name": "gen_ai.content.prompt",
            "attributes": {"gen_ai.prompt": '[{"role": "user", "content": "a"}]'},
        },
        {
            "name": "gen_ai.content.completion",
            "attributes": {"gen_ai.completion": '[{"role": "assistant", "content": "A"}]'},
        },
    ]
    assert said(span("1", {}, events=events)) == ["a", "A"]


def test_json_that_was_cut_short_is_no_message():
    assert said(span("1", {"gen_ai.input.messages": '[{"role": "user", "con'})) == []
