"""Drives the Demiurge that DEMIURGE_PYTHON names."""

import json
import os
import subprocess
from pathlib import Path

PYTHON = os.environ.get("DEMIURGE_PYTHON", "")
TERMINAL = {"channel": "tui", "source": "local", "principal_key": "local-operator"}


def demiurge(home, *arguments):
    done = subprocess.run(
        [PYTHON, "-m", "demiurge", "--home", home, *arguments], capture_output=True, text=True, cwd=home.parent
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def telegram(sender, room=None):
    key = f"telegram:group:{room}" if room else f"telegram:dm:{sender}"
    metadata = {"telegram_user_id": sender, "telegram_chat_type": "group" if room else "private"}
    return {
        "channel": "telegram",
        "source": str(room or sender),
        "conversation_key": key,
        "principal_key": key,
        "metadata": metadata,
    }


class Host:
    def __init__(self, home, workspace, *model_url):
        workspace.mkdir(exist_ok=True)
        command = [PYTHON, "-P", Path(__file__).with_name("demiurge_driver.py"), home, workspace, *model_url]
        self.process = subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1, text=True)

    def turn(self, text, *replies, at=TERMINAL, **more):
        """A reply is its text, or a mapping with `content` and `tool` and `arguments`, or with `fail`."""
        replies = [{"content": reply} if isinstance(reply, str) else reply for reply in replies or ["Noted."]]
        print(json.dumps({"text": text, "replies": replies, **at, **more}), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, self.process.stderr.read()
        return json.loads(answer)

    def tool(self, name, at=TERMINAL, said="Use a tool", **arguments):
        turn = self.turn(said, {"tool": name, "arguments": arguments}, "Done.", at=at)
        return json.loads(turn["prompts"][-1][-1]["content"])

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        _, errors = self.process.communicate(timeout=60)
        assert (self.process.returncode, errors) == (0, "")
