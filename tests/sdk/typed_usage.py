"""Only type-checked. Strict mypy reports an ignore that is not needed, so each of them is an assertion."""

from collections.abc import AsyncIterator, Iterator
from decimal import Decimal
from typing import TypeVar, assert_type

import layerwatch as lw

T = TypeVar("T")


@lw.layer("first")
def first(items: list[T], *, default: T) -> T:
    return items[0] if items else default


@lw.turn
def respond(message: str) -> Iterator[str]:
    yield message


class Agent:
    @lw.boundary("llm", omit=["key"])
    async def complete(self, prompt: str, key: str = "") -> int:
        return len(prompt)

    @lw.turn(input="request", output=lambda chunk: chunk.decode())
    async def stream(self, request: str) -> AsyncIterator[bytes]:
        yield request.encode()


async def use() -> None:
    lw.configure(project="shop", mask=[r"\d+"])
    with lw.conversation(17, tenant="lisbon"):
        assert_type(first([1], default=2), int)
        assert_type(respond("hi"), Iterator[str])
        assert_type(await Agent().complete("hi"), int)
        assert_type(Agent().stream("hi"), AsyncIterator[bytes])
        lw.score("tone", Decimal(87), source="person")
    assert_type(lw.flush(), bool)

    respond(5)  # type: ignore[arg-type]
    first([1])  # type: ignore[call-arg]
    lw.score("tone", 87, source="robot")  # type: ignore[arg-type]
