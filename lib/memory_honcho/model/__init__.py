"""What is remembered, who is speaking, and who may read what."""
