"""Puts the package into a host, checks it there, and takes it out. None of this is staged into one."""
