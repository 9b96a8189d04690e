"""What differs on Windows."""

import os
import shutil

import pytest

WINDOWS = os.name == "nt"

needs_mode_bits = pytest.mark.skipif(WINDOWS, reason="Windows has no mode bits")
moves_open_files = pytest.mark.skipif(WINDOWS, reason="Windows lets nobody move or replace an open file")
needs_linux_paths = pytest.mark.skipif(WINDOWS, reason="the released homes hold paths of Linux")
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not on the PATH")


def stand_in_program(path, printed):
    """A command that prints one line. Returns its file, which on Windows has an ending."""
    program = path.with_suffix(".cmd") if WINDOWS else path
    program.write_text(f"@echo {printed}\n" if WINDOWS else f"#!/bin/sh\nprintf '%s\\n' '{printed}'\n")
    program.chmod(0o755)
    return program
