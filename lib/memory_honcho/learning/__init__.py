"""Has a model read the chats, and keeps those of its facts, rules and summaries that the person's words bear out."""
