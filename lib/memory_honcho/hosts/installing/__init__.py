"""What every host's installer is made of."""
