"""One memory on several machines, with Honcho as the hub; and the upkeep of this machine's copy."""
