"""The model that the settings name: the host's own, or one at an OpenAI-compatible server."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..base.text import digest
from ..base.threads import Pool, blocked, wait
from ..errors import HonchoError, ModelError
from ..settings.definitions import Settings

CALL_SECONDS = 300
REPLY_TOKENS = 4_000  # with room for a model that thinks first

_CALLS = Pool("model", 8)
_FIXES = {
    401: "Check learn_api_key.",
    402: "Check the account's credit.",
    403: "Check learn_api_key.",
    404: "Check learn_with, and learn_base_url, which usually ends in /v1.",
    429: "That is its rate limit.",
    503: "It is busy or still loading.",
}
OUTAGE_STATUSES = frozenset(_FIXES)


class Completion(NamedTuple):
    text: str
    tokens: int = 0  # as the server counts them, if it does


# Takes the system prompt and the user's message, and returns the reply.
HostModel = Callable[[str, str], str | Completion]


def total_tokens(usage: Mapping[str, Any] | None) -> int:
    """From a reply's `usage`, in OpenAI's form or Anthropic's."""
    usage = usage or {}
    parts = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
    return int(usage.get("total_tokens") or sum(usage.get(part) or 0 for part in parts))


@dataclass(frozen=True)
class LanguageModel:
    settings: Settings
    host: HostModel | None
    agent: str = ""  # whose it is, where a host has several

    @property
    def id(self) -> str:
        """Changes with anything that could end a failure."""
        return digest(self.settings.learn_with, self.settings.learn_base_url or "", self._key)

    @property
    def _key(self) -> str:
        return self.settings.learn_api_key.get_secret_value() if self.settings.learn_api_key else ""

    def complete(self, system: str, prompt: str, seconds: float = CALL_SECONDS) -> Completion:
        def call() -> Completion:
            with blocked():
                reply = self.host(system, prompt) if self.host else self._post(system, prompt, seconds)
            return reply if isinstance(reply, Completion) else Completion(reply or "")

        task = _CALLS.submit(call)
        if not wait([task], seconds):
            task.cancel()
            raise ModelError(f"The learning model did not answer within {seconds:g} seconds.")
        error = task.exception()
        if error and self.host and not isinstance(error, ModelError):
            # Its message may quote a chat or a key.
            raise ModelError(f"The host's model failed ({type(error).__name__}). See the host's own log.")
        return task.result()

    def _post(self, system: str, prompt: str, seconds: float) -> Completion:
        import httpx

        from ..base.http import client_for, connection_fault

        address = self.settings.learn_base_url or ""
        url = f"{address}/chat/completions"
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
        request = {"model": self.settings.learn_with, "messages": messages}
        try:
            with client_for(address, headers=headers, timeout=seconds) as client:
                response = client.post(url, json=request | {"max_tokens": REPLY_TOKENS})
                if response.status_code == 400 and "max_completion_tokens" in response.text:  # OpenAI's newer name
                    response = client.post(url, json=request | {"max_completion_tokens": REPLY_TOKENS})
        except HonchoError as error:
            raise ModelError(str(error), outage=True) from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            fault = connection_fault(address, error) or f"Cannot reach {address}. Start it, or check learn_base_url."
            raise ModelError(fault, outage=True) from None
        except httpx.HTTPError as error:
            raise ModelError(f"The learning model at {address} broke off ({type(error).__name__}).") from None
        status = response.status_code
        if status != 200:
            fix = _FIXES.get(404 if response.is_redirect or status == 405 else status, "")
            after = response.headers.get("retry-after", "")
            problem = f"The learning model at {address} answered HTTP {status}. {fix}".strip()
            pause = float(after) if after.isdecimal() else 0
            if status in (429, 503):
                pause = max(pause, 1)
            raise ModelError(problem, outage=bool(fix), refusal=status in (400, 413, 422), retry_after=pause)
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            body = response.json()
            return Completion(str(body["choices"][0]["message"]["content"] or ""), total_tokens(body.get("usage")))
        raise ModelError(f"{address} did not answer as an OpenAI-compatible server does. {_FIXES[404]}")
