from .memory_honcho.hosts.demiurge.slots import store as process

__all__ = ["process"]
