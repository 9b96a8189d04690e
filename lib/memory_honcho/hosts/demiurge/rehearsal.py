"""Runs the real slots and tools without Demiurge, for `demo`: loaded as it loads them, with its `ctx`."""

import asyncio
import json
import sys
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from types import SimpleNamespace as Bag
from typing import Any

from ...settings.paths import Paths
from ..shared.staging import PACKAGE, copy_folder
from .installer import stage_lib
from .slots import _shared

TERMINAL = {"channel": "tui", "source": "local"}


@dataclass
class Prompt:
    """What the slots did in one turn."""

    system: list[str] = field(default_factory=list)
    user: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)


class Rehearsal:
    def __init__(self, paths: Paths, workspace: Path) -> None:
        self._agent, self._workspace = paths.core_folder / "agent", workspace
        self._histories: dict[str, list[Bag]] = {}
        self._prefix = f"_rehearsed_{uuid.uuid4().hex}_"
        if not self._agent.exists():
            for folder in ("bootstrap", "input", "output", "tools"):
                copy_folder(PACKAGE / folder, self._agent / folder)
            stage_lib(self._agent / "lib" / "memory_honcho")
            (paths.core_folder / "agent.yaml").write_text("channels: {}\n", encoding="utf-8")

    def start(self, session: str) -> str:
        """The bootstrap's text."""
        added: list[str] = []
        self._call(
            "bootstrap/memory_honcho",
            Bag(session_id=session, workspace=self._workspace, bootstrap=Bag(add=added.append)),
        )
        return "\n".join(added)

    def turn(
        self,
        session: str,
        message: str,
        reply: str | None,
        metadata: Mapping[str, Any] = TERMINAL,
        attachments: Sequence[object] = (),
        tools: Sequence[tuple[str, object]] = (),
    ) -> Prompt:
        """A `reply` of None is a turn that failed. `tools` are the calls that the model makes before it."""
        prompt = Prompt()
        history = self._histories.setdefault(session, [])
        turn = Bag(session_id=session, turn_id=f"turn_{uuid.uuid4().hex}", metadata=metadata)
        slot = Bag(workspace=self._workspace, notice=prompt.notices.append, response_text=reply)
        slot.raw_text, slot.attachments = message, attachments
        slot.add_context = lambda text, role, write_history: getattr(prompt, role).append(text)
        ctx = Bag(
            turn=turn,
            input=slot,
            output=slot,
            history=Bag(recent_messages=lambda limit, roles: history[-limit:]),
        )

        def say(role: str, content: str) -> None:
            history.append(Bag(role=role, content=content, turn_id=turn.turn_id, tool_calls=()))

        self._call("input/memory_honcho_recall", ctx)
        say("user", message)
        turn.user_input = Bag(content="\n\n".join([message, *prompt.user]))
        prompt.results = [self.tool(session, name, arguments, metadata) for name, arguments in tools]
        if reply is not None:
            say("assistant", reply)
            self._call("output/memory_honcho_sync", ctx)
        return prompt

    def tool(self, session: str, name: str, arguments: object, metadata: Mapping[str, Any] = TERMINAL) -> Any:
        ctx = Bag(turn=Bag(session_id=session, metadata=metadata), workspace=self._workspace)
        return json.loads(self._call(f"tools/{name}", ctx, arguments)["content"])

    def quit(self) -> None:
        """As when the host exits. The next call starts afresh."""
        adapter = _shared.pop(str(self._agent / "lib" / "memory_honcho"), None)
        if adapter:
            adapter.memory.close()
        for name in [name for name in sys.modules.copy() if name.startswith(self._prefix)]:
            del sys.modules[name]

    def _call(self, slot: str, *arguments: object) -> Any:
        """The slot's module runs afresh, in a package of its own that has its own copy of the lib."""
        name = self._prefix + slot.replace("/", "_")
        package = sys.modules.setdefault(name, ModuleType(name))
        package.__path__ = [str(self._agent / slot), str(self._agent / "lib")]
        module = ModuleType(f"{name}.module")
        module.__package__ = name
        SourceFileLoader(module.__name__, str(self._agent / slot / "module.py")).exec_module(module)
        return asyncio.run((module.execute if slot.startswith("tools/") else module.process)(*arguments))
