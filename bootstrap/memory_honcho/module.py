from .memory_honcho.hosts.demiurge.slots import bootstrap as process

__all__ = ["process"]
