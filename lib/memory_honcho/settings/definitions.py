"""Every setting, defined once. The package's options and the manual's table are generated from here."""

import ipaddress
import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    SecretStr,
    StringConstraints,
    model_validator,
)

from ..base.text import safe_id

SECRETS = ("api_key", "headers", "journal_secret", "learn_api_key")
COLLECTIONS = ("noise_patterns", "peers", "private_conversations", "headers")

_REGEX_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE, "g": 0, "u": 0}


def noise_regex(pattern: str) -> re.Pattern[str]:
    """`/regex/flags` as it is written; anything else as a prefix."""
    written = re.fullmatch(r"/(.+)/([gimsux]*)", pattern, re.DOTALL)
    if not written:
        return re.compile(r"\A" + re.escape(pattern))
    try:
        return re.compile(written[1], sum(_REGEX_FLAGS[flag] for flag in set(written[2])))
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{pattern} is not a valid regular expression ({error})") from None


def _noise_pattern(pattern: str) -> str:
    noise_regex(pattern)
    return pattern


def _is_nearby(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".localhost", ".internal"))


def _address(typed: str) -> str:
    url = urlsplit(typed if "://" in typed else f"//{typed}")
    if url.username or url.password:
        raise ValueError("a password belongs in `headers`, not in the address")
    try:
        sound = url.port != 0 and url.scheme in ("", "http", "https") and not (url.query or url.fragment)
    except ValueError:
        sound = False
    if not sound or not url.hostname or re.search(r"\s", typed):
        raise ValueError("expected an address such as http://localhost:8000")
    scheme = url.scheme or ("http" if _is_nearby(url.hostname) else "https")
    return f"{scheme}://{url.netloc.lower()}{url.path.rstrip('/').removesuffix('/v3')}"


def _model_address(typed: str) -> str:
    """Unlike Honcho's, it keeps its version."""
    path = typed.rstrip("/").removesuffix("/chat/completions")
    return f"{_address(path)}/v3" if path.endswith("/v3") else _address(path)


def _learner(typed: str) -> str:
    word = typed.lower()
    if word in ("on", "true", "yes") or re.search(r"\s", typed):
        raise ValueError("expected off, host, or the name of a model at learn_base_url")
    if word in ("off", "false", "no", "none"):
        return "off"
    return "host" if word == "host" else typed


def _header_safe(secret: SecretStr) -> SecretStr:
    value = secret.get_secret_value().strip()
    if not (value and value.isascii() and value.isprintable()):
        raise ValueError("expected one line of printable ASCII; paste it again")
    return SecretStr(value)


def _sender(sender: str) -> str:
    channel, _, name = (part.strip() for part in sender.partition(":"))
    if not name:
        raise ValueError(f"write the sender {sender} with its channel, such as telegram:{sender}")
    channel = channel.lower()
    return f"{channel}:{name.lower() if channel == 'email' else name}"


AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Id = Annotated[Text, AfterValidator(safe_id)]
Secret = Annotated[SecretStr, AfterValidator(_header_safe)]
Sender = Annotated[Text, AfterValidator(_sender)]
HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    recall_mode: Annotated[Literal["hybrid", "context", "tools"], AnyCase] = Field(
        default="hybrid",
        description="`hybrid` and `context` inject recall; `tools` injects none. All store turns.",
    )
    enable_tools: bool = Field(default=True, description="Offer the five tools. A change needs `install`.")
    api_key: Secret | None = Field(
        default=None,
        description="Honcho's key, else `HONCHO_API_KEY`. A key with no address means Honcho Cloud.",
    )
    base_url: Annotated[Text, AfterValidator(_address)] | None = Field(
        default=None, description="A self-hosted Honcho's address, else `HONCHO_BASE_URL`."
    )
    workspace: Id = Field(
        default="demiurge", description="The Honcho workspace: one for the application, not per user."
    )
    peer_name: Id = Field(default="owner", description="The operator's peer.")
    ai_peer: Id = Field(default="demiurge-assistant", description="The assistant's peer.")
    session_strategy: Annotated[Literal["per-directory", "per-repo", "per-session", "global"], AnyCase] = Field(
        default="per-directory", description="How the operator's local chats are grouped into Honcho sessions."
    )
    context_tokens: int = Field(
        default=1200,
        ge=1,
        le=200_000,
        description="The cap on injected recall. 4 Latin or 1 CJK character is a token.",
    )
    timeout_seconds: float = Field(default=3, gt=0, le=600, description="The limit on one request to Honcho.")
    context_cadence: int = Field(default=1, ge=1, description="Ask Honcho at most every this many turns.")
    mirror: bool = Field(
        default=False, description="Keep a copy of the whole workspace here, so that no turn waits for Honcho."
    )
    reasoning_cadence: int = Field(
        default=0, ge=0, description="Have Honcho reason about a person every this many turns. It costs money."
    )
    keep_days: int = Field(
        default=0, ge=0, le=36_500, description="Drop delivered messages from this machine after this many days."
    )
    recall_wait_ms: int = Field(default=800, ge=1, le=600_000, description="The longest that a turn waits for recall.")
    recall_placement: Annotated[Literal["system", "user"], AnyCase] = Field(
        default="system",
        description="`user` puts recall in the user's message, unsaved, so prompt caches survive.",
    )
    show_recall: bool = Field(default=False, description="Show the operator one line about what was recalled.")
    capture: bool = Field(default=True, description="Store turns. Without it, recall and `honcho_conclude` still work.")
    capture_steps: bool = Field(default=True, description="Also keep what an agent ran and edited, on this machine.")
    noise_patterns: tuple[Annotated[Text, AfterValidator(_noise_pattern)], ...] = Field(
        default=(), description="Drop messages that start with one of these, or match `/regex/flags`."
    )
    default_noise: bool = Field(default=True, description="Also drop the hosts' well-known automatic messages.")
    redact_secrets: bool = Field(default=True, description="Replace credentials with `[credential]`.")
    peers: dict[Sender, Id] = Field(default={}, description="Sender to peer, such as `telegram:111: owner`.")
    unknown_senders: Annotated[Literal["per-sender", "owner"], AnyCase] = Field(
        default="per-sender",
        description="`owner` treats every sender as the operator, for a bot with one user.",
    )
    private_conversations: tuple[Text, ...] = Field(
        default=(), description="Conversations to treat as one-to-one where the host cannot tell."
    )
    machine_recall: bool = Field(
        default=False,
        description="Let scheduled runs read the operator's memory. Their reports may then show it.",
    )
    cross_session_search: bool = Field(default=True, description="`honcho_search` covers all conversations by default.")
    observe_assistant: bool = Field(default=False, description="Honcho also models the assistant.")
    owner_observe_others: bool = Field(default=False, description="Honcho models the operator's view of other peers.")
    assistant_observe_others: bool = Field(
        default=False, description="Honcho models the assistant's view of other peers."
    )
    headers: dict[HeaderName, Secret] = Field(
        default={}, description="Extra HTTP headers for a proxy in front of Honcho."
    )
    journal_secret: Secret | None = Field(
        default=None,
        description="Encrypts the erasures that machines pass on, in place of `api_key`. The same on each.",
    )
    embedding_model: Text | None = Field(
        default=None,
        description="A Hugging Face id or a folder with an ONNX model, to search by meaning too.",
    )
    learn_with: Annotated[Text, AfterValidator(_learner)] = Field(
        default="off", description="Who learns from chats: `host` for the host's model, or a model at `learn_base_url`."
    )
    learn_base_url: Annotated[Text, AfterValidator(_model_address)] | None = Field(
        default=None, description="An OpenAI-compatible server, such as `http://localhost:11434/v1`."
    )
    learn_api_key: Secret | None = Field(default=None, description="The key for `learn_base_url`.")
    learn_daily_tokens: int = Field(
        default=200_000, ge=0, description="Learning waits once a day's calls have used this many."
    )

    @property
    def learns(self) -> bool:
        return self.learn_with != "off"

    _typed_names: tuple[tuple[str, str], ...] = PrivateAttr(default=())

    @model_validator(mode="wrap")
    @classmethod
    def _keep_names(cls, values: object, validate: ModelWrapValidatorHandler[Self]) -> Self:
        settings = validate(values)
        if isinstance(values, dict):
            typed = (values.get("peer_name"), values.get("ai_peer"), *values.get("peers", {}).values())
            names = (name.strip() for name in typed if isinstance(name, str))
            settings._typed_names = tuple((safe_id(name), name) for name in names if safe_id(name) != name)
        return settings

    @property
    def typed_names(self) -> tuple[tuple[str, str], ...]:
        """Each peer whose name is no legal id, such as Ελένη, with that name."""
        return self._typed_names

    @property
    def injects(self) -> bool:
        return self.recall_mode != "tools"


OPTIONS = tuple(name for name in Settings.model_fields if name not in COLLECTIONS + SECRETS)
