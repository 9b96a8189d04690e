"""A coding agent's session, played through `hook` with no real host."""

import json
import os
from dataclasses import dataclass

from memory_honcho.api.hooked import HookedMemory
from memory_honcho.hosts.shared.host import host_named
from memory_honcho.hosts.shared.mcp import HookedMcpAdapter


@dataclass
class Session:
    cli: object
    host: str
    folder: object
    name: str = "s1"

    def send(self, event, turn="t1", **more):
        fields = {"hook_event_name": event, "session_id": self.name, "cwd": str(self.folder)}
        fields |= {host_named(self.host).turn_field: turn} | more
        done = self.cli("hook", "--host", self.host, stdin=json.dumps(fields))
        assert (done.code, done.err) == (0, "")
        return done.json if done.out else {}

    def context(self, event, turn="t1", **more):
        return self.send(event, turn, **more).get("hookSpecificOutput", {}).get("additionalContext", "")

    def prompt(self, text, turn="t1", **more):
        return self.context("UserPromptSubmit", turn, prompt=text, **more)

    def stop(self, text="Noted.", turn="t1"):
        return self.send("Stop", turn, last_assistant_message=text)

    def conclude(self, turn="t1", **arguments):
        meta = {"x-codex-turn-metadata": {"session_id": self.name, "turn_id": turn}}
        if self.host == "claude-code":
            meta = {"claudecode/toolUseId": (call := os.urandom(4).hex())}
            self.send("PreToolUse", turn, tool_use_id=call)
        with HookedMemory() as memory:
            adapter = HookedMcpAdapter(memory, host_named(self.host))
            return json.loads(adapter.call("honcho_conclude", arguments, meta)["content"][0]["text"])
