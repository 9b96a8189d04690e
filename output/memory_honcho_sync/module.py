from .memory_honcho.hosts.demiurge import store as process

__all__ = ["process"]
