from .memory_honcho.hosts.demiurge import recall as process

__all__ = ["process"]
