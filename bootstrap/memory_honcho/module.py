from .memory_honcho.hosts.demiurge import bootstrap as process

__all__ = ["process"]
