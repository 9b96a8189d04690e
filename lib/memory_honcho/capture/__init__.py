"""What a turn leaves behind: its messages, and the facts that a tool may save in it."""
