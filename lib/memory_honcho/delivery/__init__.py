"""From a completed turn to the disk, and from there to Honcho: once, in order."""
