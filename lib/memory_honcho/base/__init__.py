"""What any program needs, with no knowledge of memory: text, files, threads, time and the guard."""
