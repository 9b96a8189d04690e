"""Recall and search.

`recaller` makes a turn's block, and `inquiry` answers a tool or a command. Both read a `query` and hand it to
`retrieval`, which runs `finding` and then `ranking`. `block` fits the matches into the budget, with the standing
parts from `briefing`.
"""
