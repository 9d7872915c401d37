"""Things that register themselves, so that a new one is a new file and nothing else."""

import pkgutil
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TypeVar

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """Its first use imports every module below `package`. Names come in sorted order."""

    def __init__(self, package: str) -> None:
        self._package, self._is_loaded = package, False
        self._things: dict[str, T] = {}

    def add(self, name: str, thing: T) -> T:
        assert name not in self._things, f"two in {self._package} are named {name}"
        return self._things.setdefault(name, thing)

    def _all(self) -> dict[str, T]:
        if not self._is_loaded:
            for module in pkgutil.walk_packages(import_module(self._package).__path__, f"{self._package}."):
                import_module(module.name)
            self._is_loaded = True
        return self._things

    def __getitem__(self, name: str) -> T:
        return self._all()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._all()))

    def __len__(self) -> int:
        return len(self._all())
