"""All of Honcho: the client, the outbox and its delivery, the journal, the mirror and the cache. Start at `link.py`."""
