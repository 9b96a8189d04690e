"""Hermes Agent: a memory provider that runs in the host's own process."""

NAME = "memory_honcho"  # Hermes' bundled provider has `honcho`.
