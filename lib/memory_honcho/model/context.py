"""What is read once at the door, and passed down."""

import math
from dataclasses import dataclass

from ..config.route import Route
from ..config.settings import Settings
from .identity import Claim, Viewer


@dataclass(frozen=True)
class Context:
    settings: Settings
    route: Route
    viewer: Viewer
    claim: Claim | None = None
    deadline: float = math.inf  # on the monotonic clock
