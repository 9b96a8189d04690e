"""The model that the settings name: the host's own, or one at an OpenAI-compatible server."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import BaseModel, Field

from ..base.text import count_tokens, digest
from ..base.threads import Pool, blocked, wait
from ..errors import HonchoError, ModelError
from ..settings.definitions import Settings

if TYPE_CHECKING:
    import httpx

CALL_SECONDS = 300
REPLY_TOKENS = 4_000  # with room for a model that thinks first
MAX_BODY_BYTES = 2_000_000
LEAST_CONTEXT = 500  # tokens. A server that says it read fewer has not counted them.

CUT_PROMPT = (
    "The server cut a prompt to {:,} tokens. Give the model a context of 8,000 tokens or more: for Ollama, set "
    "OLLAMA_CONTEXT_LENGTH. Until then, fewer turns are read at a time."
)

_CALLS = Pool("model", 8)
_FIXES = {
    400: "Check learn_with, and the account's credit.",
    401: "Check learn_api_key.",
    402: "Check the account's credit.",
    403: "Check learn_api_key.",
    404: "Check learn_with, and learn_base_url, which usually ends in /v1.",
    429: "That is its rate limit.",
    503: "It is busy or still loading.",
    529: "It is overloaded.",
}
# Any other may be about this one prompt: servers send 400 for no credit and for a long prompt, and 403 for a
# wrong key and from moderation. Only a second prompt can tell.
_OUTAGES = (401, 402, 404, 429, 503, 529)
_REFUSALS = (400, 403, 413, 422)

_Count = Annotated[int, Field(ge=0, le=100_000_000)] | None


class _Usage(BaseModel):
    """In OpenAI's form or Anthropic's."""

    total_tokens: _Count = None
    prompt_tokens: _Count = None
    completion_tokens: _Count = None
    input_tokens: _Count = None
    cache_creation_input_tokens: _Count = None
    cache_read_input_tokens: _Count = None
    output_tokens: _Count = None


class Completion(NamedTuple):
    text: str
    tokens: int = 0  # in all, as the server counts them, if it does
    prompt_tokens: int = 0
    is_cut: bool = False  # The answer ran out of room.

    @classmethod
    def of(cls, content: object, usage: Mapping[str, Any] | None, finish_reason: object = None) -> "Completion":
        if isinstance(content, list):  # Its thinking is a part of another type.
            content = "".join(part["text"] for part in content if part.get("type", "text") == "text")
        counts = _Usage.model_validate(usage or {})
        tokens = counts.total_tokens or sum(count or 0 for _, count in counts)
        return cls(str(content or ""), tokens, counts.prompt_tokens or 0, finish_reason == "length")

    def missed_part_of(self, sent: str) -> bool:
        """Ollama cuts a prompt to its context, or to half of that and two tokens, and only its count shows it."""
        read = self.prompt_tokens
        if read < LEAST_CONTEXT:
            return False
        is_a_context_size = read.bit_count() == 1 or (read - 2).bit_count() == 1
        # A word takes at least one token.
        return read < len(sent.split()) or (is_a_context_size and read < count_tokens(sent))


# Takes the system prompt and the user's message, and returns the reply.
HostModel = Callable[[str, str], str | Completion]


class Request(NamedTuple):
    """A host's model takes only the two texts."""

    system: str
    prompt: str
    schema: Mapping[str, Any] | None = None  # of the JSON that is wanted
    reply_tokens: int = REPLY_TOKENS
    seconds: float = CALL_SECONDS


def status_error(problem: str, status: int, retry_after: float = 0) -> ModelError:
    """`problem` quotes nothing that the server said, since that may quote a chat."""
    if status == 429 or status >= 500:
        retry_after = max(retry_after, 1)
    return ModelError(problem, outage=status in _OUTAGES, refusal=status in _REFUSALS, retry_after=retry_after)


@dataclass(frozen=True)
class LanguageModel:
    settings: Settings
    host: HostModel | None
    agent: str = ""  # whose it is, where a host has several

    @property
    def id(self) -> str:
        """Changes with anything that could end a failure."""
        return digest(self.settings.learn_with, self._address, self._key)

    @property
    def _address(self) -> str:
        return self.settings.learn_base_url or ""

    @property
    def _key(self) -> str:
        return self.settings.learn_api_key.get_secret_value() if self.settings.learn_api_key else ""

    def complete(self, request: Request) -> Completion:
        def call() -> Completion:
            with blocked():
                reply = self.host(request.system, request.prompt) if self.host else self._ask_server(request)
            return reply if isinstance(reply, Completion) else Completion(str(reply or ""))

        task = _CALLS.submit(call)
        if not wait([task], request.seconds):
            task.cancel()
            raise ModelError(f"The learning model did not answer within {request.seconds:g} seconds.", paid=True)
        error = task.exception()
        if error and self.host and not isinstance(error, ModelError):
            # Its message may quote a chat or a key.
            raise ModelError(f"The host's model failed ({type(error).__name__}). See the host's own log.")
        completion = task.result()
        if not (completion.text.strip() or completion.tokens or completion.is_cut):  # A proxy's way to fail.
            raise ModelError("The learning model answered nothing. See its own log.")
        return completion

    def _ask_server(self, request: Request) -> Completion:
        messages = [{"role": "system", "content": request.system}, {"role": "user", "content": request.prompt}]
        fields = {"model": self.settings.learn_with, "messages": messages, "max_tokens": request.reply_tokens}
        if request.schema:
            schema = {"name": "memory", "schema": request.schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": schema}
        while True:  # A request that is turned down costs nothing, so it is put again in a form that may be known.
            response, body = self._post(fields, request.seconds)
            status = response.status_code
            if status == 400 and "max_tokens" in fields and b"max_completion_tokens" in body:
                fields["max_completion_tokens"] = fields.pop("max_tokens")
            elif status in (400, 422, 500, 501) and "response_format" in fields:
                del fields["response_format"]
            else:
                break
        if status != 200:
            after = response.headers.get("retry-after", "")
            raise self._failure(status, float(after) if after.isdecimal() else 0)
        try:
            return self._completion(json.loads(body))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise ModelError(
                f"{self._address} did not answer as an OpenAI-compatible server does. {_FIXES[404]}"
            ) from None

    def _post(self, fields: Mapping[str, Any], seconds: float) -> tuple["httpx.Response", bytes]:
        import httpx

        from ..base.http import client_for, connection_fault

        address = self._address
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        body = bytearray()
        try:
            with (
                client_for(address, headers=headers, timeout=seconds) as client,
                client.stream("POST", f"{address}/chat/completions", json=fields) as response,
            ):
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        raise ModelError(f"{address} sent over {MAX_BODY_BYTES:,} bytes. {_FIXES[404]}", paid=True)
        except HonchoError as error:
            raise ModelError(str(error), outage=True) from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            fault = connection_fault(address, error) or f"Cannot reach {address}. Start it, or check learn_base_url."
            raise ModelError(fault, outage=True) from None
        except httpx.HTTPError as error:
            problem = f"The learning model at {address} broke off ({type(error).__name__})."
            raise ModelError(problem, paid=True) from None
        return response, bytes(body)

    def _completion(self, body: Any) -> Completion:
        """A gateway that has already sent its 200 puts the provider's error in the body."""
        choice = (body.get("choices") or [{}])[0]
        error = body.get("error") or choice.get("error")
        finish_reason = choice.get("finish_reason")
        if error or finish_reason == "error":
            code = error.get("code") if isinstance(error, dict) else None
            raise self._failure(code if isinstance(code, int) and 400 <= code < 600 else 502)
        message = choice["message"]
        if finish_reason == "content_filter" or message.get("refusal"):
            raise ModelError(f"The learning model at {self._address} declined to answer.", refusal=True, paid=True)
        return Completion.of(message.get("content"), body.get("usage"), finish_reason)

    def _failure(self, status: int, retry_after: float = 0) -> ModelError:
        meaning = 404 if status < 400 or status == 405 else status
        problem = f"The learning model at {self._address} answered HTTP {status}. {_FIXES.get(meaning, '')}"
        return status_error(problem.strip(), meaning, retry_after)
