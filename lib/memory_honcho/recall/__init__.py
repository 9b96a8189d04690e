"""Recall and search.

`recaller` makes a turn's block, and `inquiry` answers a tool or a command. Both read a `query` and hand it to
`retrieval`, which runs `finding`, then `ranking` and, for a turn, `choosing`. `block` fits the matches into the budget,
with the standing parts from `briefing`.
"""
