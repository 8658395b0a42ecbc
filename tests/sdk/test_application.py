import json
import subprocess
import sys
from pathlib import Path

from support.otlp_sink import Sink

HERE = Path(__file__).parent


def test_inside_a_streaming_fastapi_agent_with_a_sampling_provider(run_script, absent_sink):
    sink = absent_sink.listen()
    with Sink() as vendor:
        done = run_script(
            f"import runpy; runpy.run_path({str(HERE / 'fastapi_agent.py')!r}, run_name='__main__')",
            OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=vendor.listen().url,
            OTEL_EXPORTER_OTLP_HEADERS="x-vendor-key=theirs",
        )
    assert done.stderr == ""
    output = json.loads(done.stdout)
    assert output["replies"] == [f"One private-latte-{n}" for n in range(40)]

    turns = {span.conversation: span for span in sink.named("respond")}
    assert {name: turn["turn.output"] for name, turn in turns.items()} == {
        f"c-{n}": reply for n, reply in enumerate(output["replies"])
    }
    for name in ("routing", "llm", "score"):
        assert sorted((span.conversation, span.parent_span_id) for span in sink.named(name)) == sorted(
            (conversation, turn.span_id) for conversation, turn in turns.items()
        )
    assert sink.spans[0].resource["service.version"] == "2.1"

    theirs = {span["context"]["span_id"][2:]: span for span in output["spans"]}
    sampled = [turn for turn in turns.values() if turn.span_id.hex() in theirs]
    assert 0 < len(sampled) < 40
    for turn in sampled:
        handler = theirs[turn.parent_span_id.hex()]
        assert (handler["name"], handler["context"]["trace_id"][2:]) == ("handler", turn.trace_id.hex())
    assert {(span.conversation, span.attributes["gen_ai.prompt"]) for span in sink.named("chat")} == {
        (turn.conversation, "mail [email]") for turn in sampled
    }

    assert "private-" not in json.dumps(output["spans"])
    assert b"held-by-self" not in sink.everything
    assert not any("x-vendor-key" in headers for _, headers, _ in sink.requests)
    assert not [span for span in vendor.spans if "layerwatch.args" in span.attributes]


def test_of_the_applications_other_spans_only_model_calls_reach_us(run_script, absent_sink):
    absent_sink.listen()
    run_script("""
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        trace.set_tracer_provider(TracerProvider())
        lw.configure(project="shop")
        trace.get_tracer("web").start_span("GET /health").end()
        trace.get_tracer("llm").start_span("chat", attributes={"gen_ai.request.model": "m"}).end()
    """)
    assert [span.name for span in absent_sink.spans] == ["chat"]


def test_a_provider_that_traces_nothing_does_not_stop_us(run_script, absent_sink):
    absent_sink.listen()
    run_script("""
        from opentelemetry import trace
        trace.set_tracer_provider(trace.NoOpTracerProvider())
        lw.configure(project="shop")
        lw.turn(lambda message: lw.layer("inner")(str.upper)(message))("hi")
    """)
    inner, turn = absent_sink.spans
    assert inner.parent_span_id == turn.span_id != inner.span_id


def test_types_survive_the_decorators(tmp_path):
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", HERE / "typed_usage.py"]
    done = subprocess.run([*command, "--cache-dir", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
