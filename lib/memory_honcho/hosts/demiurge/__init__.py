"""Demiurge: three slots and five tools, which run in the host's own process."""
