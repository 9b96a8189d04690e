"""Asks the model of one Hermes profile, at the endpoint that its chats use.

Hermes' own helpers for side tasks choose any provider that they have a key for, so they are only told what to open.
"""

import os
import sys
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from ...base.text import digest
from ...errors import ModelError
from ...learning.models import CALL_SECONDS, Completion, status_error
from . import NAME

_UNSEALED = {"moa": "asks several models", "copilot-acp": "is an agent with tools"}


@dataclass(frozen=True)
class ProfileModel:
    folder: Path
    # What answers the chat, which a flag or `/model` may have chosen. With none, config.yaml decides.
    answering: dict[str, Any] = field(default_factory=dict, repr=False)
    # Hermes keeps a profile's folder and keys in context variables, which our threads lack.
    context: Context = field(default_factory=copy_context)

    @classmethod
    def of_this_turn(cls, folder: Path) -> Self:
        current = getattr(sys.modules.get("agent.auxiliary_client"), "_RUNTIME_MAIN_CONTEXT", None)
        runtime = current.get() if current else None
        return cls(folder, runtime if runtime and runtime.get("base_url") else {})

    @property
    def name(self) -> str:
        return digest(str(self.folder.resolve()), _server(self.answering.get("base_url", "")))

    def __call__(self, system: str, prompt: str) -> Completion:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
        return self.context.copy().run(_ask, self.answering, messages)


def _ask(answering: dict[str, Any], messages: list[dict[str, str]]) -> Completion:
    openai = import_module("openai")
    runtime, model = _chosen(answering)
    client, model = _open(runtime, model)
    request = {"model": model, "messages": messages, "timeout": CALL_SECONDS}
    try:
        try:
            reply = client.chat.completions.create(**request, extra_body=_low_effort(runtime))
        except (openai.BadRequestError, openai.UnprocessableEntityError):  # as from a model that cannot think
            reply = client.chat.completions.create(**request)
    except openai.APIStatusError as error:
        status = error.status_code
        raise status_error(f"Hermes' model answered HTTP {status}.", status) from None
    except openai.APIConnectionError as error:
        unreached = not isinstance(error, openai.APITimeoutError)
        raise ModelError(
            "Hermes' model did not answer. Check that it is running.", outage=unreached, paid=not unreached
        ) from None
    usage = getattr(reply, "usage", None)
    choice = reply.choices[0]
    return Completion.of(choice.message.content, vars(usage) if usage else None, getattr(choice, "finish_reason", None))


def _chosen(answering: dict[str, Any]) -> tuple[dict[str, Any], str]:
    config = import_module("hermes_cli.config").load_config()
    main = config.get("model") or {}
    main = {"default": main} if isinstance(main, str) else main
    task = (config.get("auxiliary") or {}).get(NAME) or {}
    task = {key: value for key, value in task.items() if value not in (None, "", "auto", "main")}
    if answering and not {"provider", "base_url"} & task.keys():
        return answering, task.get("model") or answering["model"]
    model = task.get("model") or main.get("default") or main.get("model")
    try:
        runtime = import_module("hermes_cli.runtime_provider").resolve_runtime_provider(
            requested=task.get("provider") or ("custom" if "base_url" in task else None),
            explicit_base_url=task.get("base_url"),
            explicit_api_key=task.get("api_key") or os.environ.get(task.get("key_env", "")),
            target_model=model,
        )
    except (RuntimeError, ValueError):  # Its message may quote a key.
        raise ModelError("Hermes has no sign-in for its model. Run `hermes model`.", outage=True) from None
    provider, address = runtime["provider"], runtime["base_url"]
    # For a local provider with no address, Hermes fills in OpenRouter's.
    openrouter = os.environ.get("OPENROUTER_BASE_URL") or import_module("hermes_constants").OPENROUTER_BASE_URL
    named = str(task.get("base_url") or main.get("base_url") or "")
    filled_in = provider == "custom" and runtime.get("source") == "env/config" and _server(address) != _server(named)
    model = model or runtime.get("model") or import_module("hermes_cli.models").get_default_model_for_provider(provider)
    if not model or (filled_in and _server(address) == _server(openrouter)):
        raise ModelError("Hermes' config.yaml lacks model.default or model.base_url. Run `hermes model`.", outage=True)
    return runtime, model


def _open(runtime: dict[str, Any], model: str) -> tuple[Any, str]:
    provider, address = runtime["provider"] or "custom", runtime["base_url"]
    if provider in _UNSEALED:
        problem = f"`learn_with: host` is refused: Hermes' provider {provider} {_UNSEALED[provider]}."
        raise ModelError(f"{problem} Choose another under auxiliary.{NAME}, or name a model.", outage=True)
    client, model = import_module("agent.auxiliary_client").resolve_provider_client(
        "custom" if provider == "openrouter" else provider,  # Its client for OpenRouter ignores the address.
        model,
        explicit_base_url=address,
        explicit_api_key=runtime.get("api_key") or "no-key-required",
        api_mode=runtime.get("api_mode"),
    )
    if not client or _server(str(client.base_url)) != _server(address):
        problem = f"`learn_with: host` is refused: Hermes cannot call {provider} at the address that its chats use."
        raise ModelError(f"{problem} Name a model instead.", outage=True)
    return client, model


def _low_effort(runtime: dict[str, Any]) -> dict[str, Any]:
    if runtime.get("api_mode") in ("anthropic_messages", "bedrock_converse"):
        return {}  # These think only when they are asked to.
    if runtime.get("api_mode") == "codex_responses":
        return {"reasoning": {"effort": "low"}}
    return {"reasoning_effort": "low"}


def _server(address: str) -> str:
    return urlsplit(address).netloc.lower()
