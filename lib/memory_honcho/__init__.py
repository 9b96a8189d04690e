"""Long-term memory for chat agents."""

from importlib import import_module

TYPE_CHECKING = False  # Every hook loads this file, and `typing` is slow to import.
if TYPE_CHECKING:
    from typing import Any

    from .api.async_memory import AsyncMemory
    from .api.memory import Memory
    from .errors import MemoryHonchoError
    from .model.people import Origin
    from .recall.block import Recall

__all__ = ["AsyncMemory", "Memory", "MemoryHonchoError", "Origin", "Recall"]
__version__ = "0.3.0"

_MODULES = {
    "AsyncMemory": ".api.async_memory",
    "Memory": ".api.memory",
    "MemoryHonchoError": ".errors",
    "Origin": ".model.people",
    "Recall": ".recall.block",
}


def __getattr__(name: str) -> "Any":
    # Lazy, because Demiurge imports this package once per slot, on its event loop.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
