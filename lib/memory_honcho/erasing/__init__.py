"""Erasing: the plan of what would go, carrying it out down to the bytes, and dropping what has outlived `keep_days`."""
