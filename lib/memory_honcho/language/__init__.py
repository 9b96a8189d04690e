"""Words as people write them: their languages, their spellings, and which of them a person typed."""
