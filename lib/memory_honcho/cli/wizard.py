"""The questions of a first `install` on a terminal."""

from typing import Any

import typer

from ..api.memory import Memory
from ..errors import HonchoError, InputError
from ..settings.definitions import Settings
from ..settings.paths import Paths
from ..settings.route import CLOUD
from ..settings.sources import checked, load
from .output import confirm, say

_CHOICES = {"1": "embedded", "2": "cloud", "3": "self-hosted"}
_MENU = """Where should memory live?
  1  Embedded: on this machine only, with no account
  2  Honcho Cloud
  3  A Honcho server of your own"""
_MIRROR = "Keep a copy of the whole workspace here, other machines' chats too, so that no turn waits for Honcho?"
_LEARNING = """A model can read your chats in the background, and note facts, rules and summaries.
It is sent the text of every new chat, other people's too, and what is known already. That is about 500 tokens a turn,
at its provider's price, and it pauses after 200,000 a day. Earlier chats are sent only by `memory-honcho learn`."""
_LEARNERS = """  1  The host's own model, at the provider that it uses already
  2  A model at an OpenAI-compatible server, such as Ollama"""


def ask(paths: Paths, given: dict[str, Any], channels: list[str]) -> dict[str, Any]:
    """Asks only for what neither the options nor the present settings give."""
    configuration = load(paths)
    known = given.keys() | configuration.sources.keys()
    answers: dict[str, Any] = {}
    if not known & {"base_url", "api_key"}:
        answers |= _ask_for_server(paths, given.get("workspace") or configuration.settings.workspace)
    if "mirror" not in known and (known | answers.keys()) & {"base_url", "api_key"} and confirm(_MIRROR):
        answers["mirror"] = True
    name = given.get("peer_name") or configuration.settings.peer_name
    if "peer_name" not in given and name == Settings().peer_name:
        name = answers["peer_name"] = _ask_setting("peer_name", "What should your memory call you?", default=name)
    links = {}
    for channel in channels if "peers" not in known else ():
        forgeable = " Anybody can forge one, and would read your memory." if channel in ("email", "webhook") else ""
        form = " (TEAM:USER)" if channel == "slack" else ""
        question = f"Your own sender id on {channel}{form}, or Enter to skip.{forgeable}"
        sender = typer.prompt(question, default="", show_default=False).strip()
        if sender:
            links[f"{channel}:{sender.removeprefix(f'{channel}:')}"] = name
    if "learn_with" not in known:
        answers |= _ask_for_learner()
    return answers | ({"peers": links} if links else {})


def _ask_for_learner() -> dict[str, str]:
    say(_LEARNING)
    if not confirm("Turn learning on?"):
        return {}
    say(_LEARNERS)
    choice = ""
    while choice not in ("1", "2"):
        choice = typer.prompt("Choose", default="1").strip()
    if choice == "1":
        return {"learn_with": "host"}
    answers = {
        "learn_base_url": _ask_setting("learn_base_url", "Address, such as http://localhost:11434/v1"),
        "learn_with": _ask_setting("learn_with", "The model's name there"),
        "learn_api_key": _ask_setting("learn_api_key", "API key (hidden), or Enter for none", default="", secret=True),
    }
    say("`memory-honcho doctor` tries it.")
    return {name: answer for name, answer in answers.items() if answer}


def _ask_setting(name: str, question: str, *, default: str | None = None, secret: bool = False) -> str:
    while True:
        answer = str(typer.prompt(question, default=default, show_default=bool(default), hide_input=secret)).strip()
        try:
            return answer and checked(name, answer)[1]
        except InputError as error:
            say(error)


def _ask_for_server(paths: Paths, workspace: str) -> dict[str, str]:
    while True:
        say(_MENU)
        choice = typer.prompt("Choose", default="1").strip().lower()
        choice = _CHOICES.get(choice, choice)
        if choice == "embedded":
            return {}
        if choice == "cloud":
            answers = {"base_url": CLOUD, "api_key": _ask_setting("api_key", "API key (hidden)", secret=True)}
        elif choice == "self-hosted":
            answers = {"base_url": _ask_setting("base_url", "Address", default="http://localhost:8000")}
            answers["api_key"] = _ask_setting("api_key", "API key (hidden), or Enter for none", default="", secret=True)
        else:
            continue
        answers = {name: answer for name, answer in answers.items() if answer}
        if _connects(paths, answers | {"workspace": workspace}) or confirm("Use these settings all the same?"):
            return answers


def _connects(paths: Paths, answers: dict[str, str]) -> bool:
    with Memory(paths.home, paths.core) as memory:
        try:
            memory.admin.try_server(Settings.model_validate(answers))
        except HonchoError as error:
            say(error)
            return False
    say("Connected.")
    return True
