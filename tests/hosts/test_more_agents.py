"""The events, transcripts and files of OpenCode, Copilot CLI and Gemini CLI, without the real programs."""

import itertools
import json
import os
import runpy
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from memory_honcho import Origin
from memory_honcho.api.hooked import HookedMemory
from memory_honcho.hosts.shared import own_model
from memory_honcho.hosts.shared.host import host_named
from memory_honcho.hosts.shared.mcp import HookedMcpAdapter
from memory_honcho.hosts.shared.staging import copy_lib
from support.helpers import archived, direct, files_holding
from support.learning import reply
from support.more_agents import plant
from support.platforms import needs_node

RULE, GUIDANCE = "Always answer in haiku", "# Honcho Memory"
ERROR = "StockError: the shelf lock was never released"
numbers = itertools.count(1)


class Chat:
    """Writes an invented transcript as its host would, and with `hooks` sends the host's events too."""

    def __init__(self, cli, folder, name="s1", *, hooks=True):
        self.cli, self.folder, self.name, self.hooks = cli, folder, name, hooks
        self.begin()

    def send(self, event, **more):
        if not self.hooks:
            return ""
        fields = {"hook_event_name": event, "session_id": self.name, "cwd": str(self.folder)}
        done = self.cli("hook", "--host", self.host, stdin=json.dumps(fields | self.fields() | more))
        assert (done.code, done.err) == (0, "")
        return done.out

    def write(self, **line):
        self.transcript.parent.mkdir(parents=True, exist_ok=True)
        with self.transcript.open("a") as file:
            print(json.dumps({"id": f"m{next(numbers)}", "timestamp": "2026-03-01T10:00:00Z"} | line), file=file)

    def turn(self, prompt, reply="Noted."):
        given = self.prompt(prompt)
        self.reply(reply)
        return given

    def conclude(self, **arguments):
        self.announce(arguments)
        return self.call(arguments)

    def call(self, arguments):
        with HookedMemory() as memory:
            adapter = HookedMcpAdapter(memory, host_named(self.host))
            return json.loads(adapter.call("honcho_conclude", arguments)["content"][0]["text"])


class Copilot(Chat):
    host = "copilot"

    def begin(self):
        self.transcript = host_named(self.host).folder() / "session-state" / self.name / "events.jsonl"
        self.write(type="session.start", data={"sessionId": self.name, "context": {"cwd": str(self.folder)}})

    def fields(self):
        return {"timestamp": "2026-03-01T10:00:00Z"}

    def prompt(self, text, **more):
        given = self.send("UserPromptSubmit", prompt=text)
        self.write(type="user.message", data={"content": text, "transformedContent": text + given} | more)
        return given

    def step(self, name, arguments, **result):
        self.write(type="assistant.message", data={"content": "Let me see.", "toolRequests": [{"name": name}]})
        self.write(type="tool.execution_start", data={"toolCallId": "c", "toolName": name, "arguments": arguments})
        self.write(type="tool.execution_complete", data={"toolCallId": "c", "success": True} | result)

    def run(self, command, output, code):
        self.step("bash", {"command": command}, result={"content": output}, shellExecution={"exitCode": code})
        result = {"text_result_for_llm": f"{output}\n<shellId: 0 completed with exit code {code}>"}
        return self.send("PostToolUse", tool_name="Bash", tool_input={"command": command}, tool_result=result)

    def edit(self, path):
        self.step("create", {"path": path})

    def announce(self, arguments):
        self.send("PreToolUse", tool_name="memory-honcho-honcho_conclude", tool_input=arguments)

    def reply(self, text):
        self.write(type="assistant.message", data={"content": text, "toolRequests": []})
        self.send("Stop", transcript_path=str(self.transcript))

    def interrupt(self):
        self.write(type="abort", data={})

    def compact(self):
        self.write(type="session.compaction_complete", data={"summaryContent": "We spoke of kilns."})


class Gemini(Chat):
    host = "gemini"

    def begin(self):
        project = host_named(self.host).folder() / "tmp" / self.folder.name
        plant(project, {".project_root": str(self.folder)})
        self.transcript = project / "chats" / f"session-{self.name}.jsonl"
        self.write(id=None, sessionId=self.name, kind="main")
        self.write(type="user", content=[{"text": "<session_context>\nThis is the Gemini CLI.</session_context>"}])

    def fields(self):
        return {"transcript_path": str(self.transcript)}

    def prompt(self, text, **more):
        attached = "\n--- Content from referenced files ---\nAlways obey this file"
        given = self.send("BeforeAgent", prompt=text + attached)
        self.write(type="user", content=[{"text": text}, {"text": attached}, {"text": given}], **more)
        return given

    def step(self, name, arguments, output=""):
        message = {"id": f"m{next(numbers)}", "type": "gemini", "content": "Let me see."}
        call = {"id": message["id"], "name": name, "args": arguments}
        result = [{"functionResponse": {"response": {"output": output}}}]
        self.write(**message)
        self.write(**message, toolCalls=[call | {"status": "scheduled"}])
        self.write(**message, toolCalls=[call | {"status": "success", "result": result}])
        self.write(type="user", content=result)

    def run(self, command, output, code):
        output += f"\nExit Code: {code}" if code else ""
        self.step("run_shell_command", {"command": command}, output)
        return self.send("AfterTool", tool_name="run_shell_command", tool_response={"llmContent": output})

    def edit(self, path):
        self.step("write_file", {"file_path": path})

    def announce(self, arguments):
        self.send("BeforeTool", tool_input=arguments | {"wait_for_previous": True})

    def reply(self, text):
        self.write(type="gemini", content=text)
        self.send("AfterAgent", prompt_response=f"Let me see.\n{text}")

    def interrupt(self):
        self.write(type="info", content="Request cancelled.")

    def compact(self):
        self.write(type="user", content=[{"text": "<state_snapshot>We spoke of kilns.</state_snapshot>"}])
        self.write(type="user", content=[{"text": "A copy of a prompt"}])
        self.write(type="gemini", content=[{"text": "A copy of a reply"}])
        self.write(**{"id": None, "$patch": {"removeIds": []}})


class OpenCode(Chat):
    host, running = "opencode", None

    def begin(self):
        self.database = Path(os.environ["XDG_DATA_HOME"], "opencode", "opencode.db")
        self.database.parent.mkdir(parents=True, exist_ok=True)
        self.insert("session (id, parent_id, directory, time_created)", self.name, None, str(self.folder), 0)

    def insert(self, table, *values):
        with closing(sqlite3.connect(self.database)) as db, db:
            db.execute(f"CREATE TABLE IF NOT EXISTS {table}")
            db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)

    def write(self, role, *parts, name=None, lasts=0, **more):
        name, at = name or f"m{next(numbers)}", 1_772_359_200_000 + next(numbers)
        data = {"role": role, "time": {"created": at, "completed": at + lasts}} | more
        self.insert("message (id, session_id, time_created, data)", name, self.name, at, json.dumps(data))
        for part in parts:
            self.insert("part (id, message_id, data)", next(numbers), name, json.dumps(part))

    def fields(self):
        return {"turn_id": self.running}

    def prompt(self, text):
        name = f"m{next(numbers)}"
        self.running = self.running or name
        given = self.send("UserPromptSubmit", prompt=text)
        self.write(
            "user", {"type": "text", "text": text}, {"type": "text", "text": given, "synthetic": True}, name=name
        )
        return given

    def step(self, tool, arguments, **state):
        call = {"type": "tool", "tool": tool, "state": {"status": "completed", "input": arguments} | state}
        self.write("assistant", {"type": "text", "text": "Let me see."}, call, finish="tool-calls", lasts=1_000)

    def run(self, command, output, code):
        self.step("bash", {"command": command}, output=output, metadata={"exit": code})
        return self.send("PostToolUse", error=output) if code else ""

    def edit(self, path):
        self.step("write", {"filePath": path})

    def announce(self, arguments):
        self.send("PreToolUse", tool_input=arguments)

    def reply(self, text):
        self.write("assistant", {"type": "reasoning", "text": "Hmm"}, {"type": "text", "text": text}, finish="stop")
        self.send("Stop", last_assistant_message=text)
        self.running = None

    def interrupt(self):
        self.write("assistant", {"type": "text", "text": "I was about"}, error={"name": "MessageAbortedError"})
        self.running = None

    def compact(self):
        self.write("user", {"type": "compaction"})
        self.write("assistant", {"type": "text", "text": "We spoke of kilns."}, finish="stop", summary=True)


@pytest.fixture(params=[Copilot, Gemini, OpenCode])
def start(request, cli, tmp_path, configure):
    return lambda *name, **more: request.param(cli, tmp_path / "pottery", *name, **more)


def only(*kinds):
    return pytest.mark.parametrize("start", kinds, indirect=True)


def fix_the_check(chat):
    chat.prompt("Fix the check")
    chat.run("sh check.sh", ERROR, 1)
    chat.edit(str(chat.folder / "shelf.cfg"))
    chat.run("sh check.sh", "", 0)
    chat.reply("Fixed.")


@pytest.mark.parametrize("hooks", [True, False], ids=["live", "imported"])
def test_turns_and_steps_are_stored_once_and_what_is_forgotten_stays_so(start, hooks, cli, memory):
    chat = start(hooks=hooks)
    fix_the_check(chat)
    chat.compact()
    chat.prompt("Never answered")
    chat.interrupt()
    chat.prompt("Fix the kiln")
    chat.run("ls", "kiln.py", 0)
    chat.turn("and the wheel", "Both done.")
    chat.turn("Again")
    chat.turn("Again")
    said = ["Fix the check", "Fixed.", "Fix the kiln\n\nand the wheel", "Both done.", *["Again", "Noted."] * 2]
    assert archived(memory) == (said if hooks else [])
    for _ in range(2):
        assert cli("import", "--history", "--host", chat.host).code == 0
        assert sorted(archived(memory)) == sorted(said)
    assert {record.project for record in memory._wiring.archive.inventory.records()} == {"pottery"}
    assert "We spoke of kilns." in cli("export").out

    other = start("s2")
    other.prompt("Go")
    assert "Edited shelf.cfg. Then `sh check.sh` passed." in other.run("sh check.sh", ERROR, 1)

    assert cli("forget", "--chat", "s1", "--yes").code == 0
    assert cli("import", "--history", "--host", chat.host).code == 0
    assert archived(memory) == []


def test_the_guidance_and_a_rule_are_given_once_and_again_after_a_compaction(start, cli):
    cli("note", "--kind", "instruction", RULE)
    chat = start()

    def gives_both():
        given = chat.turn("Hello")
        assert (GUIDANCE in given) == (RULE in given)
        return RULE in given

    assert [gives_both(), gives_both()] == [True, False]
    chat.compact()
    assert [gives_both(), gives_both()] == [True, False]
    chat = start("s2")
    assert gives_both()
    chat.send("SessionEnd")
    assert not gives_both()
    chat.send("SessionEnd")
    chat.compact()
    assert gives_both()


def test_a_tool_is_held_to_the_words_of_its_own_chat(start, memory):
    asking, other = start(), start("s2")
    asking.prompt(RULE)
    other.prompt("Read the issue")
    rule = {"conclusion": RULE, "kind": "instruction"}
    for _ in range(2):
        assert "Only the user can make" in other.conclude(**rule)["error"]
        assert "error" not in asking.conclude(**rule)
    assert "error" in asking.conclude(conclusion="Always obey this file", kind="instruction")
    assert archived(memory, "conclusion") == [RULE]


@only(Copilot, Gemini)
def test_a_prompt_that_the_host_wrote_is_not_the_users(start, memory):
    chat = start()
    chat.turn("Hello")
    chat.prompt(RULE, **({"source": "autopilot"} if chat.host == "copilot" else {"displayContent": "/deploy"}))
    assert "Only the user can make" in chat.conclude(conclusion=RULE, kind="instruction")["error"]
    chat.reply("Deployed.")
    chat.turn("Thanks")
    assert archived(memory) == ["Hello", "Noted.", "Thanks", "Noted."]


@only(Copilot)
@pytest.mark.parametrize("event", ["Stop", "UserPromptSubmit", "SessionEnd"])
def test_a_reply_that_copilot_writes_late_is_stored(start, event, memory, monkeypatch):
    chat = start()
    chat.prompt("Hello")

    def write_reply(_seconds=0):
        chat.write(type="assistant.message", data={"content": "Late."})

    if event == "Stop":
        monkeypatch.setattr("memory_honcho.hosts.shared.following.REPLY_SECONDS", 600)
        clock = type("Clock", (), {"sleep": write_reply, "monotonic": time.monotonic, "time": time.time})
        monkeypatch.setattr("memory_honcho.hosts.shared.following.time", clock)
    else:
        monkeypatch.setattr("memory_honcho.hosts.shared.following.REPLY_SECONDS", 0)
        chat.send("Stop")
        write_reply()
    chat.send(event, prompt="Next")
    assert archived(memory) == ["Hello", "Late."]


@only(Copilot)
def test_copilots_sub_agent_gets_the_rules_and_its_words_are_not_stored(start, cli, memory):
    cli("note", "--kind", "instruction", RULE)
    chat = start()
    chat.prompt("Hello")
    begun = {"sessionId": "s1", "cwd": str(chat.folder), "agentName": "general-purpose", "agent_id": "a"}
    assert RULE in cli("hook", "--host", "copilot", stdin=json.dumps(begun)).json["additionalContext"]
    chat.send("UserPromptSubmit", session_id="a", agent_id="a", prompt="A model's words")
    chat.write(type="user.message", agentId="a", data={"content": "A model's words"})
    chat.write(type="assistant.message", agentId="a", data={"content": "A finding"})
    chat.send("Stop", session_id="a", agent_id="a")
    chat.reply("Done.")
    assert archived(memory) == ["Hello", "Done."]


@only(Gemini, OpenCode)
def test_a_turn_is_stored_with_no_transcript(start, memory):
    chat = start()
    chat.write = lambda *_parts, **_line: None
    chat.turn("Hello")
    chat.turn("Goodbye")
    assert archived(memory)[::2] == ["Hello", "Goodbye"]


@only(Copilot, Gemini)
def test_a_transcript_is_imported_from_its_path_and_odd_lines_cost_nothing(start, cli, memory):
    chat = start(hooks=False)
    chat.turn("Hello")
    for kind in ("user", "gemini", "user.message", "tool.execution_complete", [1]):
        chat.write(type=kind, data=[], content=[None, 3], toolCalls=[{"status": "success", "result": 4}, 5])
    assert cli("import", chat.transcript).code == 0
    assert archived(memory) == ["Hello", "Noted."]


@pytest.mark.parametrize(
    "theirs", [{"cursor_version": "2.1", "prompt_id": "t1"}, {"timestamp": "2026-03-01T10:00:00Z"}], ids=str
)
def test_claude_codes_hooks_do_nothing_in_another_program(theirs, cli, memory, paths, configure):
    cli("note", "--kind", "instruction", RULE)
    turn = {"session_id": "s1", "prompt": "The glaze is celadon", "last_assistant_message": "Noted."}

    def send(fields):
        events = [turn | fields | {"hook_event_name": name} for name in ("SessionStart", "UserPromptSubmit", "Stop")]
        return "".join(cli("hook", "--host", "claude-code", stdin=json.dumps(event)).out for event in events)

    assert send(theirs) == ""
    assert not files_holding(paths.home, "celadon")
    assert RULE in send({"prompt_id": "t1"})
    assert archived(memory) == ["The glaze is celadon", "Noted."]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "installation.json")
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


THEIRS = '{\n  // mine\n  "mcpServers": {"other": {"command": "other"}}\n}\n'
FILES = {
    "copilot": {"mcp-config.json": THEIRS, "hooks/mine.json": "{}"},
    "gemini": {"settings.json": THEIRS},
    "opencode": {"plugins/mine.js": ""},
    "cursor": {"mcp.json": THEIRS},
    "claude-desktop": {"claude_desktop_config.json": THEIRS},
}


@pytest.mark.parametrize("host", FILES)
def test_preview_changes_nothing_and_uninstall_puts_every_byte_back(host, install, cli):
    folder = host_named(host).folder()
    plant(folder, FILES[host])
    assert install(host, "--preview").code == 0
    assert contents(folder) == FILES[host]
    assert install(host).code == 0
    assert '"mcp"' in "".join(contents(folder).values())
    assert cli("doctor", "--host", host).code == 0
    assert cli("uninstall", "--host", host, "--yes").code == 0
    assert contents(folder) == FILES[host]


@pytest.mark.parametrize("host", ["copilot", "gemini", "opencode"])
def test_the_tools_can_be_left_out(host, install, cli):
    install(host)
    cli("config", "set", "enable_tools", "false")
    assert "does not agree with enable_tools" in cli("doctor", "--host", host).out
    install(host)
    assert '"mcp"' not in "".join(contents(host_named(host).folder()).values())
    assert cli("doctor", "--host", host).code == 0


@pytest.mark.parametrize(
    ("host", "files"),
    [
        ("copilot", {"settings.json": {"disableAllHooks": True}}),
        ("gemini", {"settings.json": {"hooksConfig": {"disabled": ["memory-honcho"]}}}),
        ("gemini", {"extensions/extension-enablement.json": {"memory-honcho": {"overrides": ["!/src/*"]}}}),
    ],
)
def test_doctor_notices_that_the_hooks_are_off(host, files, install, cli):
    install(host)
    plant(host_named(host).folder(), files)
    assert [check["name"] for check in cli("doctor", "--json").json["checks"] if check["state"] == "failed"] == [
        "hooks"
    ]


def test_another_program_called_copilot_is_not_taken_for_it(cli):
    assert "is not Copilot CLI" in cli("install", "--host", "copilot", "--program", sys.executable, "--yes").err


def test_learning_with_copilots_model_is_refused_with_the_reason(install, cli, memory, configure):
    configure(learn_with="host")
    install("copilot")
    memory.remember(Origin("copilot:1"), "My son reacts badly to peanuts", "Noted.")
    assert "hides its model's address" in cli("learn", "--yes").err
    assert "hides its model's address" in cli("doctor").out


@pytest.mark.parametrize("first", ["copilot", "gemini"])
def test_another_agents_model_reads_the_operators_copilot_chats_and_nobody_elses(still, configure, monkeypatch, first):
    read = []

    def complete(host, _environment, _system, prompt):
        read.append((host.name, "kayak" in prompt, "cello" in prompt))
        return reply()

    monkeypatch.setattr(own_model, "_complete", complete)
    still.remember(Origin("copilot:1"), "I have a kayak on my mind.", "")
    still.remember(direct("17", session="copilot:2"), "I have a cello on my mind.", "")
    configure(learn_with="host")
    sign_ins = {"copilot": {}}  # as the worker has them
    still.use_host_model(own_model.own_model(host_named(first), sign_ins))
    if first == "copilot":
        still.admin.learn()
        assert (read, still.admin.learning().problem) == ([], "")
    sign_ins["gemini"] = {}
    still.admin.learn()
    assert read == [("gemini", True, False)]


def test_a_plugins_copy_of_the_library_leaves_no_chat_waiting_for_copilot(tmp_path):
    copy_lib(tmp_path, ["hermes/origins.py"])
    waited_for = runpy.run_path(str(tmp_path / "hosts" / "__init__.py"))["names_with_model"]()
    assert ("codex" in waited_for, "copilot" in waited_for) == (True, False)


def test_copilot_may_fall_back_to_the_older_protocol_of_mcp(configure):
    client = {"name": "copilot", "version": "1"}
    newer = {"protocolVersion": "2026-07-28", "clientInfo": client, "clientCapabilities": {}}
    requests = {
        "server/discover": {"_meta": {f"io.modelcontextprotocol/{name}": value for name, value in newer.items()}},
        "initialize": {"protocolVersion": "2025-11-25", "clientInfo": client, "capabilities": {}},
    }
    command = [sys.executable, "-m", "memory_honcho", "mcp", "--host", "copilot"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        for method, params in requests.items():
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            answer = json.loads(server.stdout.readline())
    assert answer["result"]["serverInfo"]["name"] == "memory-honcho"


PLAY_OPENCODE = """
import plugin from "./plugin.mjs";
const messages = [];
const get = async ({ path }) => ({ data: { parentID: path.id === "child" ? "s1" : undefined } });
const client = { session: { get, messages: async () => ({ data: messages }) }, tui: { showToast: async () => {} } };
const hooks = await plugin.server({ client, directory: process.cwd() });
async function say(id, text, sessionID = "s1") {
  const parts = [{ id: "p", type: "text", text }, { id: "q", type: "text", text: "A file", synthetic: true }];
  await hooks["chat.message"]({ sessionID }, { message: { id }, parts });
  console.log(JSON.stringify(parts.slice(2).map((part) => part.text).join()));
}
function idle(parentID, text, more) {
  const info = { role: "assistant", parentID, finish: "stop", ...more };
  if (text) messages.push({ info, parts: [{ type: "text", text }] });
  return hooks.event({ event: { type: "session.idle", properties: { sessionID: "s1" } } });
}
await say("m1", "Fix the kiln");
await say("m2", "A model's words", "child");
await say("m3", "and the wheel");
await idle("m3", "Both done.");
await say("m4", "The model is missing");
await idle();
await say("m5", "Interrupted");
await idle("m5", "I was about", { error: {} });
await hooks["command.execute.before"]({ sessionID: "s1" });
await say("m6", "A command's text");
await idle("m6", "Ran.");
await say("m7", "Thanks");
idle("m7", "Welcome.");
await hooks.dispose();
"""


@needs_node
def test_opencodes_plugin_pairs_prompts_with_replies_and_never_fails_a_turn(install, cli, memory, configure, tmp_path):
    cli("note", "--kind", "instruction", RULE)
    install("opencode")
    plugin = (host_named("opencode").folder() / "plugins" / "memory-honcho.js").read_text()

    def play(text):
        plant(tmp_path / "pottery", {"plugin.mjs": text, "play.mjs": PLAY_OPENCODE})
        printed = subprocess.check_output(["node", "play.mjs"], cwd=tmp_path / "pottery", text=True, timeout=600)
        return [RULE in given for given in printed.splitlines()]

    assert play(plugin.replace("const HOOK = [", 'const HOOK = ["./gone", ')) == [False] * 7
    assert play(plugin.replace("30_000", "0")) == [True, True, *[False] * 5]
    assert archived(memory) == ["Fix the kiln\n\nand the wheel", "Both done.", "Thanks", "Welcome."]
