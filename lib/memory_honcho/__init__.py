"""Long-term memory for chat agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import MemoryHonchoError
    from .identity import Origin
    from .memory import Memory
    from .recall.block import Recall

__all__ = ["Memory", "MemoryHonchoError", "Origin", "Recall"]
__version__ = "0.1.0"

_MODULES = {
    "Memory": ".memory",
    "MemoryHonchoError": ".errors",
    "Origin": ".identity",
    "Recall": ".recall.block",
}


def __getattr__(name: str) -> Any:
    # Lazy, because Demiurge imports this package once per slot, on its event loop.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
