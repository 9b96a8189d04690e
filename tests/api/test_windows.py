"""Windows' ways, simulated. `scripts/test_in_wine.sh` runs the whole suite on its Python."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from memory_honcho import Origin
from memory_honcho.base import clock, files
from memory_honcho.errors import StorageError
from memory_honcho.hosts.shared import installation
from support.helpers import OPERATOR, eventually
from support.platforms import WINDOWS, stand_in_program
from support.transcripts import Chat, check_out


class Note(files.Document):
    text: str = ""


@pytest.fixture
def note(tmp_path):
    file = files.JsonFile(tmp_path / "notes" / "note.json", Note)
    file.write(Note(text="old"))
    return file


@pytest.fixture
def refuse(monkeypatch):
    monkeypatch.setattr(files, "WINDOWS", True)

    def patch(method, times):
        real, refusals = getattr(Path, method), iter(range(times))

        def refusing(*arguments, **more):
            if next(refusals, None) is not None:
                raise PermissionError(13, "Access is denied")
            return real(*arguments, **more)

        monkeypatch.setattr(Path, method, refusing)

    return patch


@pytest.mark.parametrize("method", ["replace", "read_bytes", "unlink"])
def test_a_brief_refusal_is_waited_out(note, refuse, method):
    refuse(method, 3)
    note.write(Note(text="new"))
    assert note.read().text == "new"


def test_a_lasting_refusal_is_reported_and_changes_nothing(note, refuse):
    refuse("replace", 1000)
    with pytest.raises(StorageError, match="Access is denied"):
        note.write(Note(text="new"))
    assert note.read().text == "old"
    assert list(note.path.parent.iterdir()) == [note.path]


def test_a_program_in_the_working_folder_is_run_only_if_it_is_named(cli, monkeypatch, tmp_path):
    program = stand_in_program(tmp_path / "claude", "1.2.3")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.curdir)
    install = ["install", "--host", "claude-code", "--yes"]
    assert "was not found on the PATH" in cli(*install).err
    assert cli(*install, "--program", program).code == 0


def test_a_piped_value_is_read_as_powershell_sends_it(cli, paths):
    assert cli("config", "set", "workspace", stdin="\ufefforchard\r\n").code == 0
    assert "workspace: orchard" in paths.settings.read_text("utf-8")


class WindowsTime(datetime):
    def _refuse_early(self):
        if (self.year, self.month, self.day) < (1970, 1, 3):
            raise OSError(22, "Invalid argument")

    def astimezone(self, tz=None):
        if tz is None:
            self._refuse_early()
        return super().astimezone(tz)

    def timestamp(self):
        if self.tzinfo is None:
            self._refuse_early()
        return super().timestamp()


@pytest.fixture
def windows_time(monkeypatch):
    monkeypatch.setattr(clock, "datetime", WindowsTime)
    with monkeypatch.context() as zone:
        zone.setenv("TZ", "WEST5")
        getattr(time, "tzset", lambda: pytest.skip("the zone cannot be set here"))()
        yield
    time.tzset()


@pytest.mark.parametrize(("at", "day"), [(0, "1969-12-31"), (-1, "1969-12-31"), (86_400, "1970-01-01")])
def test_an_early_time_is_still_local(windows_time, at, day):
    assert clock.local_time(at).date().isoformat() == day


@pytest.mark.parametrize(("at", "year"), [(-1e18, 1), (1e18, 9999)])
def test_a_time_beyond_the_calendar_is_at_its_end(at, year):
    assert clock.local_time(at).year == year


@pytest.mark.parametrize("since", ["1969-12-31", "1969-12-31T19:00"])
def test_an_early_turn_is_found_by_an_early_date(windows_time, memory, since):
    memory.remember(OPERATOR, "I keep bees.", "", asked_at=1)
    found = memory.run_tool(OPERATOR, "honcho_search", {"query": "bees", "since": since})
    assert "I keep bees." in str(found)
    assert "1969-12-31" in str(found)


def test_an_early_turn_does_not_break_a_question_about_a_month(memory):
    memory.remember(OPERATOR, "I keep bees.", "", asked_at=1)
    assert "I keep bees." in memory.recall(Origin("later"), "What did I say about my bees in March?").text


@pytest.mark.skipif(not shutil.which("pwsh"), reason="pwsh is not on PATH")
def test_powershell_passes_on_each_word_of_a_hook_and_its_event(monkeypatch, tmp_path):
    monkeypatch.setattr(installation, "WINDOWS", True)
    python = tmp_path / "Ann O'Neil" / "python"
    python.parent.mkdir()
    python.symlink_to(sys.executable)
    words = ["--home", r"C:\Users\Ann O'Neil\$HOME", r"C:\a.b\c-d", "D’Arcy;(x)&`y", "@a", "a,b", "007", "1kb", "记忆"]
    echo = "import json, sys; print(json.dumps([*sys.argv[1:], input()]))"
    line = installation.shell_line([str(python), "-E", "-P", "-c", echo, *words])
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    printed = subprocess.check_output(["pwsh", "-NoProfile", "-Command", line], input=b"event", env=os.environ | quiet)
    assert json.loads(printed) == [*words, "event"]


@pytest.fixture
def chat(cli, configure, tmp_path):
    def hook(host, event):
        return json.loads(cli("hook", "--host", host, stdin=json.dumps(event)).out or "{}")

    return Chat(hook, "claude-code", check_out(tmp_path / "shop", "main"))


def steps_kept(cli):
    records = map(json.loads, cli("export").out.splitlines())
    return "\n".join(record["text"] for record in records if record["kind"] == "worklog")


def test_powershell_steps_are_kept_without_the_contents_of_files(chat, cli):
    chat.prompt("build it")
    chat.call("PowerShell", {"command": "Get-Content .env"}, "Error: zq-body is no good")
    for writing in ("Set-Content a.py -Value 'zq-body'", "'zq-body' | Out-File a.py", "@'\r\nzq-body\r\n'@ > a.py"):
        chat.call("PowerShell", {"command": f"{writing}; make"}, "")
    chat.call("PowerShell", {"command": "make check"}, "Exit code 1\nerror: the shelf is locked", failed=True)
    chat.reply("Stuck.")
    text = steps_kept(cli)
    assert "failed: make check\nerror: error: the shelf is locked" in text
    assert text.count("; make") == 2
    assert "zq-body" not in text


@pytest.mark.parametrize("spell", [str, Path.as_posix])
def test_a_path_is_one_path_with_either_slash(chat, cli, spell):
    trap, file = "That file is generated from api.yaml.", Path("api", "client.py")
    later = Chat(chat.hook, chat.host, chat.folder)
    later.play("hello")
    chat.prompt("add a field")
    chat.call("Edit", {"file_path": spell(chat.folder / file)}, "Edited")
    chat.step({"run": f"cd {spell(chat.folder)} && make", "output": "error: no such field", "exit": 1})
    chat.reply(trap)
    assert "edited: api/client.py\nfailed: make\n" in steps_kept(cli)
    assert trap not in later.prompt(f"fix the typo in {spell(Path('web', 'client.py'))}")
    assert trap in later.prompt(f"fix the typo in {spell(file)}")


def test_real_hooks_their_worker_and_a_pipe_keep_every_script(server, paths, tmp_path):
    said, folder = "My kayak is called 海豚 🛶", tmp_path / "Zoë's 陶器"
    folder.mkdir()

    def send(event, chat, **fields):
        fields |= {"hook_event_name": event, "session_id": chat, "turn_id": "t", "cwd": str(folder)}
        command = installation.own_command("hook", "codex", paths)
        return subprocess.check_output(command, input=json.dumps(fields, ensure_ascii=False).encode(), cwd=folder)

    send("UserPromptSubmit", "first", prompt=said)
    send("Stop", "first", last_assistant_message="Noted.")
    send("SessionEnd", "first")
    eventually(lambda: said in server.texts(), 120)
    answer = json.loads(send("UserPromptSubmit", "second", prompt="What is my kayak called?"))
    assert said in answer["hookSpecificOutput"]["additionalContext"]
    search = [sys.executable, "-m", "memory_honcho", "search", "kayak"]
    assert said in subprocess.check_output(search, env=os.environ | {"LC_ALL": "C.UTF-8"}).decode()


@pytest.mark.skipif(not WINDOWS, reason="only Windows refuses to move an open file")
def test_a_damaged_archive_that_is_held_open_is_restored_once_it_is_free(cli, paths, tmp_path):
    cli("note", "Keeps bees")
    cli("backup", tmp_path / "copy")
    paths.archive.write_bytes(b"ruined" * 1000)
    with closing(sqlite3.connect(paths.archive)):
        assert "Stop the agents" in cli("restore", tmp_path / "copy", "--yes").err
    assert cli("restore", tmp_path / "copy", "--yes").code == 0
    assert "Keeps bees" in cli("search", "bees").out
