"""Reads other formats into records, and writes our own. A source is only ever read."""
