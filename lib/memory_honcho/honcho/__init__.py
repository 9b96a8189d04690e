"""The only use of `honcho-ai`."""
