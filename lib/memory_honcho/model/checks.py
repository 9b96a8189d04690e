"""One line of `doctor`, from the library or from a host's installer."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    name: str
    state: Literal["ok", "note", "skipped", "failed"]
    detail: str
    fix: str = ""
    exit_code: int = 1  # if it failed
