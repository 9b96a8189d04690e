"""For agents that people build themselves. Each file needs the extra of its name."""
