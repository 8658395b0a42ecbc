"""A tokenizer and a network on ONNX Runtime, from a folder or from Hugging Face."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import constants
from numpy.typing import NDArray
from tokenizers import Tokenizer

from layerwatch_detectors.errors import InputError


class Network:
    def __init__(self, name: str, purpose: str, *more_files: str) -> None:
        """`name` is a folder, or a model on Hugging Face, with tokenizer.json and [onnx/]model.onnx."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS") or 0)
        # Idle threads would otherwise spin, on cores that ingest needs.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self.files = {file: Path(_find(name, file)) for file in ("tokenizer.json", *more_files)}
            self.tokenizer = Tokenizer.from_file(str(self.files["tokenizer.json"])).compile()
            self._session = onnxruntime.InferenceSession(
                _find(name, "onnx/model.onnx", "model.onnx"), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # the three libraries share no narrower class
            cause = str(error).strip().partition("\n")[0][:200]
            raise InputError(f"the {purpose} model {name} could not be loaded ({cause})") from None

    def run(self, inputs: Mapping[str, NDArray[np.int64]]) -> NDArray[np.float32]:
        wanted = {item.name: inputs[item.name] for item in self._session.get_inputs()}
        return np.asarray(self._session.run(None, wanted)[0], dtype=np.float32)


def readable(text: str) -> str:
    """Tokenizers refuse half of a surrogate pair."""
    return text.encode(errors="replace").decode()


def _find(name: str, *files: str) -> str:
    if Path(name).is_dir() or name.startswith((".", "/")):
        for file in files:
            if (Path(name) / file).is_file():
                return str(Path(name) / file)
        raise FileNotFoundError(f"no {' or '.join(files)} there")
    # A copy that is already here is used as it is: a model that changed unasked would look like drift.
    # The hub's client is not asked for it, since that takes a second to load and goes online even then.
    kept = Path(constants.HF_HUB_CACHE, "--".join(["models", *name.split("/")]))
    with contextlib.suppress(OSError):
        if (path := kept / "snapshots" / (kept / "refs" / "main").read_text().strip() / files[0]).is_file():
            return str(path)
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(name, files[0], local_files_only=True)  # should the cache's layout change
    except OSError:
        return hf_hub_download(name, files[0])
