"""What doors call: `Memory` for a turn, its awaited twin, and `Admin` for the operator."""
