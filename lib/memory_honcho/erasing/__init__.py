"""Works out what an erasure takes: here, in the tombstones and in Honcho."""
