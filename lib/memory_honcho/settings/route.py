"""Which Honcho the settings name, and whether this home has one at all."""

from dataclasses import dataclass, field

from ..base.text import digest
from ..errors import HonchoError, InputError
from .definitions import Settings

CLOUD = "https://api.honcho.dev"
NO_KEY = "local"  # The SDK would otherwise take one from the environment.


@dataclass(frozen=True)
class Server:
    address: str
    workspace: str
    timeout: float
    key: str = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    journal_secret: str = field(default="", repr=False)

    @classmethod
    def of(cls, settings: Settings) -> "Server | None":
        if not (settings.base_url or settings.api_key):
            return None
        return cls(
            address=settings.base_url or CLOUD,
            workspace=settings.workspace,
            timeout=settings.timeout_seconds,
            key=settings.api_key.get_secret_value() if settings.api_key else NO_KEY,
            headers=tuple((name, value.get_secret_value()) for name, value in settings.headers.items()),
            journal_secret=settings.journal_secret.get_secret_value() if settings.journal_secret else "",
        )

    @property
    def id(self) -> str:
        return digest(self.address, self.workspace)


@dataclass(frozen=True)
class Route:
    """The way to Honcho: a server, or the problem that keeps one from being used. It is false with neither."""

    server: Server | None = None
    problem: str = ""
    id: str = ""  # changes with anything that could end an outage

    @classmethod
    def of(cls, settings: Settings, hold: str, used: str | None) -> "Route":
        """`used` is the address that this home has used, so that a lost variable is not taken for a choice."""
        server = Server.of(settings)
        if not server and used is None:
            return cls()
        route_id = digest(hold, server.id, server.key, repr(server.headers)) if server else digest(hold)
        if hold:
            return cls(None, f"Nothing goes to Honcho until this is fixed: {hold}", route_id)
        if not server or (not settings.base_url and used not in (None, CLOUD)):
            problem = (
                f"This home uses Honcho, but its {'api_key' if used == CLOUD else 'base_url'} is not set here. "
                "Set it with `memory-honcho config set`, or stop using Honcho with `memory-honcho disconnect`."
            )
            return cls(None, problem, route_id)
        return cls(server, "", route_id)

    def __bool__(self) -> bool:
        return bool(self.id)

    @property
    def server_id(self) -> str:
        return self.server.id if self.server else ""

    def require(self) -> Server:
        if self.problem:
            raise HonchoError(self.problem)
        if not self.server:
            raise InputError("No Honcho server is configured. Set base_url or api_key with `memory-honcho config set`.")
        return self.server
