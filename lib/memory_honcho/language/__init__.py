"""Words as people write them: their languages, spellings, forms, cues and dates, and which a person typed."""
