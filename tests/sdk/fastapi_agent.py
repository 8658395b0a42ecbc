"""A class-based, async agent that streams its replies and already has a sampling TracerProvider.

Run by test_application.py. It serves 40 requests at once, then prints what its own exporter was given.
"""

import asyncio
import json
import socket

import httpx
import uvicorn
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio
from pydantic import BaseModel

import layerwatch as lw

lw.configure(project="shop")  # before the provider is set, which must not stop that

exporter = InMemorySpanExporter()
provider = TracerProvider(ParentBasedTraceIdRatio(0.5), Resource({"service.version": "2.1"}))
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
tracer = trace.get_tracer("application")


class Chat(BaseModel):
    conversation: str
    text: str


class Agent:
    api_key = "held-by-self"

    @lw.layer("routing")
    async def route(self, text: str) -> str:
        await asyncio.sleep(0)
        return "order"

    @lw.boundary("llm")
    async def complete(self, text: str):
        with tracer.start_as_current_span("chat", attributes={"gen_ai.prompt": "mail ana@example.pt"}):
            for word in ("One ", text):
                await asyncio.sleep(0.001)
                yield word

    @lw.turn(input="chat.text")
    async def respond(self, chat: Chat):
        await self.route(chat.text)
        async for chunk in self.complete(chat.text):
            yield chunk
        lw.score("tone", 90, reason="private-reason")


app = FastAPI()
agent = Agent()


@app.post("/chat")
async def post_chat(chat: Chat):
    with tracer.start_as_current_span("handler"), lw.conversation(chat.conversation, system="private-system"):
        return StreamingResponse(agent.respond(chat))


async def main():
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    serving = asyncio.create_task(server.serve([listener]))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/chat"
    async with httpx.AsyncClient(trust_env=False, timeout=30) as client:
        chats = [{"conversation": f"c-{n}", "text": f"private-latte-{n}"} for n in range(40)]
        replies = await asyncio.gather(*(client.post(url, json=chat) for chat in chats))
    server.should_exit = True
    await serving
    spans = [json.loads(span.to_json()) for span in exporter.get_finished_spans()]
    print(json.dumps({"replies": [reply.text for reply in replies], "spans": spans}))


if __name__ == "__main__":
    asyncio.run(main())
