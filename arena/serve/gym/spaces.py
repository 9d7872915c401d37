"""A Gymnasium space of any text, which its vector environments can carry between processes."""

import multiprocessing
import string
from collections.abc import Sequence
from typing import Any

from gymnasium.spaces import Text
from gymnasium.vector.utils import create_shared_memory, read_from_shared_memory, write_to_shared_memory

_SAMPLE_LENGTH = 80
_PREFIX = 4  # bytes that hold the length of the rest


class AnyText(Text):
    """`Text` holds only the characters that it lists. Here those serve for samples alone."""

    def __init__(self, max_length: int) -> None:
        super().__init__(max_length, min_length=0, charset=string.printable)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        if mask is None and probability is None:
            mask = int(self.np_random.integers(min(_SAMPLE_LENGTH, self.max_length) + 1)), None
        return super().sample(mask, probability)

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AnyText) and other.max_length == self.max_length

    def __repr__(self) -> str:
        return f"AnyText({self.max_length})"


class _SharedTexts(Sequence[str]):
    """A live view, since AsyncVectorEnv reads shared memory once and then copies what it got each step."""

    def __init__(self, slots: Sequence[Any]) -> None:
        self._slots = slots

    def __len__(self) -> int:
        return len(self._slots)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self)[index]
        slot = self._slots[index]
        return slot[_PREFIX : _PREFIX + int.from_bytes(slot[:_PREFIX])].decode(errors="surrogatepass")

    def __deepcopy__(self, memo: object) -> tuple[str, ...]:
        return tuple(self)


@create_shared_memory.register(AnyText)
def _create(space: AnyText, n: int = 1, ctx: Any = multiprocessing) -> tuple[Any, ...]:
    return tuple(ctx.RawArray("c", _PREFIX + 4 * space.max_length) for _ in range(n))


@read_from_shared_memory.register(AnyText)
def _read(space: AnyText, shared_memory: Sequence[Any], n: int = 1) -> Any:
    return _SharedTexts(shared_memory)


@write_to_shared_memory.register(AnyText)
def _write(space: AnyText, index: int, value: str, shared_memory: Sequence[Any]) -> None:
    data = value.encode(errors="surrogatepass")
    shared_memory[index][: _PREFIX + len(data)] = len(data).to_bytes(_PREFIX) + data
