"""The boundaries: the model that words each reply, and the calendar."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime

import layerwatch as lw
from cafe.replying import Prompt


@dataclass(frozen=True)
class Completion:
    text: str
    model: str
    input_tokens: int
    output_tokens: int


Model = Callable[[Prompt], Completion]
Calendar = Callable[[], date]


@dataclass(frozen=True)
class ScriptedModel:
    """Not a language model, so it needs no key: it says the draft, and counts words as tokens."""

    name: str = "scripted"
    script: Callable[[Prompt], str] = lambda prompt: prompt.draft

    def __call__(self, prompt: Prompt) -> Completion:
        text = self.script(prompt)
        read = " ".join(message["content"] for message in _messages(prompt))
        return Completion(text, self.name, len(read.split()), len(text.split()))


@dataclass(frozen=True)
class OpenAICompatibleModel:
    """Any server with OpenAI's chat completions API, such as Ollama or vLLM."""

    name: str
    base_url: str

    def __call__(self, prompt: Prompt) -> Completion:
        import urllib.request

        body = json.dumps({"model": self.name, "messages": _messages(prompt)}).encode()
        url = self.base_url.rstrip("/") + "/chat/completions"
        request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
        if key := os.environ.get("CAFE_MODEL_KEY"):
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        with urllib.request.urlopen(request, timeout=60) as response:
            reply = json.load(response)
        usage = reply.get("usage") or {}
        text = reply["choices"][0]["message"]["content"] or prompt.draft
        return Completion(text, self.name, usage.get("prompt_tokens", 0), usage.get("completion_tokens", 0))


def _messages(prompt: Prompt) -> list[dict[str, str]]:
    task = f"<customer>{prompt.message}</customer>\nReply with this, changing no fact: {prompt.draft}"
    return [{"role": "system", "content": prompt.system}, *prompt.history, {"role": "user", "content": task}]


@lw.boundary("llm", omit=["model"])
def complete(model: Model, prompt: Prompt) -> str:
    from opentelemetry import trace  # imported here, as the gate never runs a boundary

    completion = model(prompt)
    trace.get_current_span().set_attributes(
        {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": completion.model,
            "gen_ai.usage.input_tokens": completion.input_tokens,
            "gen_ai.usage.output_tokens": completion.output_tokens,
        }
    )
    return completion.text


@lw.boundary("clock", omit=["calendar"])
def today(calendar: Calendar | None = None) -> date:
    return calendar() if calendar else datetime.now(UTC).date()
