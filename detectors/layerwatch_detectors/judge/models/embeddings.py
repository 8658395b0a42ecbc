"""Sentence embeddings on ONNX Runtime, remembered for texts that repeat."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from tokenizers import Truncation

from layerwatch_detectors.judge.models.onnx import Network, readable

Vectors = NDArray[np.float32]

_TOKENS = 128  # of each text
_BATCH_TOKENS = 512
_COST_OF_A_RUN = 16  # in tokens
_REMEMBERED = 20_000  # about 40 MB


class Embedder:
    def __init__(self, name: str) -> None:
        self.name = name
        self._network = Network(name, "embedding")
        self._known: OrderedDict[str, Vectors] = OrderedDict()
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One unit vector a row."""
        keys = [" ".join(text[: _TOKENS * 8].split()) for text in texts]
        with self._lock:
            vectors = {key: self._known[key] for key in keys if key in self._known}
        if new := set(keys) - vectors.keys():  # outside the lock: what is known never waits for the network
            vectors.update(self._compute(sorted(new)))
        with self._lock:
            for key, vector in vectors.items():
                self._known[key] = vector
                self._known.move_to_end(key)
            while len(self._known) > _REMEMBERED:
                self._known.popitem(last=False)
        return np.array([vectors[key] for key in keys], dtype=np.float32)

    def _compute(self, texts: list[str]) -> Iterator[tuple[str, Vectors]]:
        encodings = self._network.tokenizer.encode_batch(
            [*map(readable, texts)], padding=None, truncation=Truncation(_TOKENS)
        )
        tokens = {text: list(encoding.ids) for text, encoding in zip(texts, encodings, strict=True)}
        for batch in _batches(tokens):
            vectors = self._run([tokens[text] for text in batch])
            yield from zip(batch, map(np.copy, vectors), strict=True)

    def _run(self, texts: list[list[int]]) -> Vectors:
        ids = np.zeros((len(texts), max(map(len, texts))), dtype=np.int64)
        mask = np.zeros_like(ids)
        for row, tokens in enumerate(texts):
            ids[row, : len(tokens)] = tokens
            mask[row, : len(tokens)] = 1
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        output = self._network.run(inputs)
        pooled = output if output.ndim == 2 else np.einsum("btd,bt->bd", output, mask.astype(np.float32))
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True), dtype=np.float32)


def _batches(tokens: Mapping[str, list[int]]) -> Iterator[list[str]]:
    """Padding costs as much as words, so a batch ends where more of it would cost more than another run."""
    batch: list[str] = []
    padding = 0
    for text in sorted(tokens, key=lambda text: -len(tokens[text])):
        if batch:
            longest = len(tokens[batch[0]])
            padding += longest - len(tokens[text])
            if padding > _COST_OF_A_RUN or longest * len(batch) >= _BATCH_TOKENS:
                yield batch
                batch, padding = [], 0
        batch.append(text)
    yield batch
