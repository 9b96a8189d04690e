"""What is known about languages without a model: which one a message is in, and what its words are worth."""
