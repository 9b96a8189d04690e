from .memory_honcho.hosts.demiurge.slots import recall as process

__all__ = ["process"]
