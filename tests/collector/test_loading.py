from layerwatch_collector.store import conversations
from support import otlp


def test_a_part_holds_little_text_even_when_large_conversations_follow_small_ones(collector, monkeypatch):
    monkeypatch.setattr(conversations, "_BYTES_PER_PART", 25_000)
    lengths = {"a": 10, "b": 10, "c": 10_000, "d": 10_000, "e": 10_000, "f": 40_000, "g": 10}
    collector.send(*(otlp.turn(name, "Hello", "x" * length) for name, length in lengths.items()))
    parts = list(conversations.in_parts(collector.services.db, "cafe", ["gone", *lengths]))
    assert [list(part) for part in parts] == [["gone", "a", "b", "c", "d"], ["e"], ["f"], ["g"]]
    read = {name: one and len(one.conversation.messages[1].content) for p in parts for name, one in p.items()}
    assert read == {"gone": None, **lengths}
