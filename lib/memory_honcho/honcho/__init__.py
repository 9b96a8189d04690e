"""The only use of `honcho-ai`. Only `client` imports the SDK, which is slow to load and may be missing."""
