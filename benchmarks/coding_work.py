"""Replays invented, model-written coding sessions through the hook, and scores what later prompts are given.

uv run python benchmarks/coding_work.py [--misses] [--without-steps] [FILE_OR_FOLDER ...]

A file is one repository, as benchmarks/coding/README.md describes it. That folder is the default.
The repositories share one memory. Each prompt has a new chat, in a copy of the memory as it was at the prompt's time.
One that is not its chat's first follows a greeting, and is scored on both blocks, since the model sees both.
"""

import argparse
import io
import json
import os
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import redirect_stdout
from datetime import datetime
from pathlib import Path
from unittest import mock

from memory_honcho.base.text import count_tokens
from memory_honcho.cli import main as command
from memory_honcho.store.hook_turns import HookTurns

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.transcripts import Chat, check_out

DATA = Path(__file__).with_name("coding")


class Replay:
    def __init__(self, folder: Path) -> None:
        self.folder, self.home, self.now = folder, folder / "home", 0.0
        self.home.mkdir()

    def time(self) -> float:
        self.now += 0.001
        return self.now

    def hook(self, host: str, event: dict) -> dict:
        stdin = io.TextIOWrapper(io.BytesIO(json.dumps(event).encode()))
        with mock.patch("sys.stdin", stdin), redirect_stdout(io.StringIO()) as printed:
            command(["hook", "--host", host, "--home", str(self.home)])
        return json.loads(printed.getvalue() or "{}")

    def chat(self, repository: str, host: str, branch: str) -> Chat:
        chat = Chat(self.hook, host, check_out(self.folder / repository, branch), clock=self.time)
        chat.send("SessionStart", source="startup")
        return chat

    def session(self, repository: str, session: dict) -> None:
        chat = self.chat(repository, session["host"], session["branch"])
        for turn in session["turns"]:
            chat.play(turn["prompt"], turn["steps"], turn["reply"])
            if turn["interrupted"] and not session["still_running"]:
                chat.interrupt()
        if not session["still_running"]:
            chat.end()
        os.utime(chat.transcript, (self.now, self.now))

    def prompt(self, repository: str, prompt: dict, host: str) -> str:
        before = shutil.copytree(self.home, self.folder / "before")
        chat = self.chat(repository, host, prompt["branch"])
        given = "" if prompt["first_in_session"] else chat.play("hi", reply="Hello.")
        given = f"{given}\n{chat.prompt(prompt['text'])}".strip()
        shutil.rmtree(self.home)
        before.rename(self.home)
        return given


def replay(files: list[Path], folder: Path) -> list[tuple[str, dict, str]]:
    """Each prompt, with its repository and what it was given."""
    events = []
    for file in files:
        name, data = file.stem, json.loads(file.read_text(encoding="utf-8"))
        events += [(one.get("start") or one["at"], name, one) for one in data["sessions"] + data["prompts"]]
    player, results = Replay(folder), []
    # Files get the real time, at which an open turn would seem to have expired.
    with mock.patch("time.time", player.time), mock.patch.object(HookTurns, "expire"):
        for at, name, event in sorted(events, key=lambda event: event[0]):
            player.now = datetime.fromisoformat(at).timestamp()
            if "turns" in event:
                player.session(name, event)
            else:
                host = ("claude-code", "codex")[len(results) % 2]
                results.append((name, event, player.prompt(name, event, host)))
    return results


def report(results: list[tuple[str, dict, str]], *, misses: bool) -> None:
    rows: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, prompt, given in results:
        is_served = all(any(text.lower() in given.lower() for text in texts) for texts in prompt["needs"])
        misleading = [text for text in prompt["misleading"] if text.lower() in given.lower()]
        for row in (rows[prompt["kind"]], rows[f"in {name}"], rows["~all"]):
            row.update(prompts=1, tokens=round(count_tokens(given)), misled=int(bool(misleading)))
            if prompt["needs"]:
                row.update(needing=1, served=int(is_served))
        if misses and (misleading or not is_served):
            print(f"{name} {prompt['id']}: {prompt['text']!r}, served {is_served}, misleading {misleading}\n{given}\n")
    print(f"{'':16}{'served':>10}{'misleading':>12}{'mean tokens':>13}")
    for name in sorted(rows, key=lambda name: (name.startswith(("in ", "~")), name)):
        row = rows[name]
        served, misled = f"{row['served']}/{row['needing']}", f"{row['misled']}/{row['prompts']}"
        print(f"{name.lstrip('~'):16}{served:>10}{misled:>12}{row['tokens'] / row['prompts']:13.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, default=[DATA], metavar="FILE_OR_FOLDER")
    parser.add_argument("--misses", action="store_true", help="show each block that fell short")
    parser.add_argument("--without-steps", action="store_true", help="with capture_steps: false")
    options = parser.parse_args()
    files = [file for path in options.paths for file in (sorted(path.glob("*.json")) if path.is_dir() else [path])]
    if not files or not all(file.is_file() for file in files):
        parser.error("give JSON files, or a folder that has some")
    os.environ["MEMORY_HONCHO_RECALL_WAIT_MS"] = "20000"  # No score may depend on how busy the machine is.
    os.environ["MEMORY_HONCHO_CAPTURE_STEPS"] = str(not options.without_steps)
    with tempfile.TemporaryDirectory() as temporary:
        report(replay(files, Path(temporary)), misses=options.misses)
