# Demiurge writes the package's options here. Change settings with `memory-honcho config set` instead:
# this file is committed to the host's git, and editing it counts as drift.
version: 1
