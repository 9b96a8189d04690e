"""What runs in the background, and the one scheduler that runs it."""
