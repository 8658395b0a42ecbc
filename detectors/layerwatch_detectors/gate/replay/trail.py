"""Two characters for each time that a case enters or leaves another layer.

The lock keeps a case's trail. Up to the first difference from it everything was as before,
so the layer that had control just then is the one that changed.
"""

import string
import zlib

_ALPHABET = string.ascii_letters + string.digits
_MAX_STEPS = 2000


class Trail:
    def __init__(self, locked: str) -> None:
        self.origin = ""
        self.evidence = ""
        self._locked = locked
        self._steps: list[str] = []

    @property
    def full(self) -> bool:
        return len(self._steps) >= _MAX_STEPS

    def add(self, facts: str, in_control: str, evidence: str) -> None:
        if self.full:
            return
        high, low = divmod(zlib.crc32(facts.encode(errors="replace")) % len(_ALPHABET) ** 2, len(_ALPHABET))
        step, position = _ALPHABET[high] + _ALPHABET[low], 2 * len(self._steps)
        if self._locked and not self.origin and self._locked[position : position + 2] != step:
            self.origin, self.evidence = in_control, evidence
        self._steps.append(step)

    def __str__(self) -> str:
        return "".join(self._steps)
