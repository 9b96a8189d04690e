"""Plays a coding agent's turns through the hook, and writes its transcript as the host does.

A step is `{"run", "output", "exit"}`, `{"edit"}`, `{"say"}` or `{"subagent", "finding"}`.
"""

import json
import uuid
from datetime import UTC, datetime
from time import time


class Chat:
    def __init__(self, hook, host, folder, name=None, clock=time):
        """`hook(host, event)` returns what the hook printed, as a dict."""
        self.hook, self.host, self.folder, self.clock = hook, host, folder, clock
        self.name, self.turn, self._last = name or str(uuid.uuid4()), "", None
        self.is_claude = host == "claude-code"
        place = f".claude/projects/p/{self.name}" if self.is_claude else f".codex/sessions/rollout-{self.name}"
        self.transcript = folder.parent / "user" / f"{place}.jsonl"
        self.transcript.parent.mkdir(parents=True, exist_ok=True)
        if not self.is_claude:
            self.write(type="session_meta", payload={"id": self.name, "cwd": str(folder), "source": "cli"})

    def send(self, event, **more):
        """Returns what the model is given."""
        fields = {"hook_event_name": event, "session_id": self.name, "cwd": str(self.folder)}
        fields |= {"transcript_path": str(self.transcript), "prompt_id" if self.is_claude else "turn_id": self.turn}
        return self.hook(self.host, fields | more).get("hookSpecificOutput", {}).get("additionalContext", "")

    def prompt(self, text, **more):
        self.turn = str(uuid.uuid4())
        given = self.send("UserPromptSubmit", prompt=text)
        if self.is_claude:
            self.message("user", text, **more)
        else:
            self.item(type="UserMessage", content=[{"type": "text", "text": text}])
        return given

    def play(self, prompt, steps=(), reply="Done."):
        """With no `reply`, the turn is left as it is."""
        given = self.prompt(prompt)
        for step in steps:
            self.step(step)
        if reply:
            self.reply(reply)
        return given

    def reply(self, text):
        self.say(text, "final_answer")
        self.send("Stop", last_assistant_message=text)

    def interrupt(self):
        if self.is_claude:
            self.message("user", [{"type": "text", "text": "[Request interrupted by user]"}])
        else:
            self.write(type="event_msg", payload={"type": "turn_aborted", "turn_id": self.turn})

    def compact(self, summary):
        if self.is_claude:
            self.message("user", f"This session is being continued.\n\n{summary}", isCompactSummary=True)
        else:
            self.write(type="compacted", payload={"message": f"Another model has summed it up:\n{summary}"})
        return self.send("SessionStart", source="compact")

    def end(self):
        self.send("SessionEnd")

    def say(self, text, phase="commentary"):
        if self.is_claude:
            self.message("assistant", [{"type": "text", "text": text}])
        else:
            self.item(type="AgentMessage", content=[{"type": "Text", "text": text}], phase=phase)

    def step(self, step):
        if "say" in step:
            self.say(step["say"])
        elif "run" in step and self.is_claude:
            output = f"Exit code {step['exit']}\n{step['output']}" if step["exit"] else step["output"]
            self.call("Bash", {"command": step["run"]}, output, failed=bool(step["exit"]))
        elif "run" in step:
            command = ["/bin/bash", "-lc", step["run"]]
            self.item(
                type="CommandExecution", command=command, aggregated_output=step["output"], exit_code=step["exit"]
            )
        elif "edit" in step and self.is_claude:
            self.call("Write", {"file_path": str(self.folder / step["edit"]), "content": "zq-body"}, "File created")
        elif "edit" in step:
            changes = {str(self.folder / step["edit"]): {"type": "add", "content": "zq-body"}}
            self.item(type="FileChange", changes=changes, status="completed")
        elif self.is_claude:
            self.call("Agent", {"prompt": step["subagent"]}, [{"type": "text", "text": step["finding"]}])
        else:
            self.item(type="CollabAgentToolCall", agents_states={"a": {"completed": step["finding"]}})

    def call(self, name, arguments, output, *, failed=False):
        call = f"toolu_{uuid.uuid4().hex}"
        self.message("assistant", [{"type": "tool_use", "id": call, "name": name, "input": arguments}])
        self.message("user", [{"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}])

    def message(self, role, content, **more):
        own, parent = str(uuid.uuid4()), self._last
        self._last = own
        about = {"uuid": own, "parentUuid": parent, "sessionId": self.name, "cwd": str(self.folder)}
        self.write(
            type=role, promptId=self.turn, message={"id": own, "role": role, "content": content}, **about, **more
        )

    def item(self, **item):
        self.write(type="event_msg", payload={"type": "item_completed", "turn_id": self.turn, "item": item})

    def write(self, **line):
        with self.transcript.open("a") as file:
            print(json.dumps({"timestamp": datetime.fromtimestamp(self.clock(), UTC).isoformat()} | line), file=file)


def check_out(folder, branch):
    (folder / ".git").mkdir(parents=True, exist_ok=True)
    (folder / ".git" / "HEAD").write_text(f"ref: refs/heads/{branch}\n")
    return folder
