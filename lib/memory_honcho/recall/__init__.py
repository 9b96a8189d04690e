"""From a message to what is worth recalling: read the query, gather, rank, and fit the block."""
