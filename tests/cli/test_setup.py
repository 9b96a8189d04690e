"""`setup` on a machine with stand-ins for Claude Code, Codex and Hermes. What it installs in them is real."""

import json
import shutil
import tomllib

import pytest

from memory_honcho import Memory
from memory_honcho.cli import setup_command
from memory_honcho.hosts.shared.host import host_named
from memory_honcho.hosts.shared.memories import default_memory
from memory_honcho.hosts.shared.trial import MESSAGE, RULE
from memory_honcho.settings.paths import Paths
from memory_honcho.settings.sources import load
from support import other_hosts
from support.fake_server import FakeServer
from support.helpers import archived, files_holding
from support.platforms import WINDOWS, stand_in_program
from support.tiny_model import make_model

HOSTS = ("claude-code", "codex", "hermes")
WORKS = "a trial turn was stored, and recall reached it."


class Machine:
    def __init__(self, user, monkeypatch):
        self.user, self._monkeypatch = user, monkeypatch
        self.programs = user.with_name("programs")
        self.programs.mkdir()
        monkeypatch.setenv("PATH", str(self.programs))

    def has(self, *hosts):
        for name in hosts:
            host = host_named(name)
            host.folder().mkdir(parents=True, exist_ok=True)
            if name == "hermes":
                if WINDOWS:  # Its usual folder is another there.
                    self._monkeypatch.setenv("HERMES_HOME", str(self.user / ".hermes"))
                self._monkeypatch.setenv("HERMES_PYTHON", str(stand_in_hermes(self.user.with_name("hermes-python"))))
            elif name == "openclaw":
                self._monkeypatch.setenv("OPENCLAW_BIN", str(other_hosts.stand_in_openclaw(host.folder())))
            elif host.command:
                stand_in_program(self.programs / host.command, f"{host.calls_itself} 1.2.3")

    def write(self, name, text):
        (self.user / name).parent.mkdir(parents=True, exist_ok=True)
        (self.user / name).write_text(text)

    def files(self):
        return {path: path.read_bytes() for path in self.user.rglob("*") if path.is_file()}


def stand_in_hermes(folder):
    """With the two modules of Hermes that the plugin imports."""
    [packages] = other_hosts.stand_in_hermes(folder).rglob("site-packages")
    (packages / "agent").mkdir()
    (packages / "agent" / "memory_provider.py").write_text("class MemoryProvider: pass")
    home = "import os, pathlib\nget_hermes_home = lambda: pathlib.Path(os.environ['HERMES_HOME'])"
    (packages / "hermes_constants.py").write_text(home)
    return folder


@pytest.fixture
def machine(tmp_path, monkeypatch):
    for name in ("MEMORY_HONCHO_HOME", "HERMES_HOME", "OPENCLAW_HOME", "HERMES_PYTHON", "DEMIURGE_PYTHON"):
        monkeypatch.delenv(name, raising=False)
    make_model(tmp_path / "model", "kayak canoe", "cello violin")
    monkeypatch.setattr(setup_command, "DEFAULT_MODEL", str(tmp_path / "model"))
    return Machine(tmp_path / "user", monkeypatch)


@pytest.fixture
def quick(monkeypatch):
    """For a test of the plan: it starts no host's processes."""
    monkeypatch.setattr(setup_command._Run, "_try", lambda *_: None)


@pytest.fixture
def fake():
    server = FakeServer()
    yield server
    server.stop()


def in_use(name):
    return host_named(name).memory_in_use(host_named(name).folder())


def settings():
    return load(default_memory()).settings


def held(kind="message"):
    with Memory(default_memory().home) as memory:
        return sorted(archived(memory, kind))


def transcript(*said):
    lines = []
    for kind, text in zip(("user", "assistant"), said, strict=True):
        line = {"type": kind, "message": {"content": text}, "timestamp": "2026-03-01T10:00:00Z"}
        lines.append(json.dumps(line | {"cwd": "/src/pottery", "sessionId": "s1", "promptId": "t1"}))
    return "\n".join(lines)


def test_one_command_gives_every_agent_one_memory_and_uninstall_takes_it_back(machine, cli):
    machine.has(*HOSTS, "openclaw")
    theirs = {
        ".claude/settings.json": '{\n  "permissions": {"allow": ["Bash(ls)"]}\n}\n',
        ".codex/config.toml": 'model = "x"\n',
        ".hermes/config.yaml": "model: x\n",
    }
    for name, text in theirs.items():
        machine.write(name, text)
    machine.write(".claude/projects/p/s1.jsonl", transcript("Fix the kiln", "Fixed."))
    machine.write(".hermes/memories/USER.md", "Keeps bees")

    done = cli("setup", "--yes")
    assert (done.code, done.err, done.out.count(WORKS)) == (0, "", 4)
    assert {in_use(name) for name in (*HOSTS, "openclaw")} == {default_memory()}
    assert (settings().learn_with, settings().embedding_model) == ("host", setup_command.DEFAULT_MODEL)
    assert held() == ["Fix the kiln", "Fixed.", "From USER.md: Keeps bees"]
    assert "Memory now holds 0 facts and 3 messages. `memory-honcho ui` opens" in done.out
    assert "`memory-honcho learn` learns from" in done.out
    assert "/hooks" in done.out.partition("Left for you")[2]
    for word in (RULE, MESSAGE):
        assert not files_holding(machine.user, word)
    allowed = json.loads((machine.user / ".claude/settings.json").read_text())["permissions"]["allow"]
    assert allowed == ["Bash(ls)", "mcp__plugin_memory-honcho_memory"]
    tools = tomllib.loads((machine.user / ".codex/config.toml").read_text())["mcp_servers"]["memory-honcho"]
    assert tools["default_tools_approval_mode"] == "approve"

    assert cli("uninstall").code == 0
    assert {in_use(name) for name in (*HOSTS, "openclaw")} == {None}
    assert {name: (machine.user / name).read_text() for name in theirs} == theirs
    assert "Keeps bees" in cli("search", "bees").out


def test_a_preview_shows_the_whole_plan_and_changes_nothing(machine, cli):
    machine.has(*HOSTS)
    machine.write(".claude/projects/p/s1.jsonl", transcript("Fix the kiln", "Fixed."))
    cli("note", "Keeps bees", "--home", machine.user / ".codex")
    cli("note", "Plays the cello", "--home", machine.user / ".hermes")
    before = machine.files()
    plan = cli("setup", "--preview").out
    for part in ("model will see", "Merge", "permissions.allow", "200,000 a day", "2 messages", "least 500 tokens"):
        assert part in plan
    assert machine.files() == before


def test_four_questions_with_enter_as_the_answer_and_none_the_second_time(machine, cli, quick):
    machine.has("claude-code")
    machine.write(".claude/projects/p/s1.jsonl", transcript("Fix the kiln", "Fixed."))
    before = machine.files()
    assert "nothing has changed" in cli("setup", stdin="\n" * 3).err
    assert machine.files() == before
    assert cli("setup", stdin="\n" * 4).code == 0
    assert (settings().learns, bool(settings().embedding_model), len(held())) == (True, True, 2)
    assert cli("setup").code == 0


@pytest.mark.parametrize(
    ("flags", "typed"),
    [(["--yes", "--without", "codex", "--no-learn", "--no-meaning", "--no-past"], ""), ([], "claude-code\nn\nn\nn\n")],
)
def test_what_was_declined_stays_declined(machine, cli, quick, flags, typed):
    machine.has("claude-code", "codex")
    machine.write(".claude/projects/p/s1.jsonl", transcript("Fix the kiln", "Fixed."))
    for done in (cli("setup", *flags, stdin=typed), cli("setup", "--yes")):
        assert done.code == 0
        assert (settings().learns, settings().embedding_model, held(), in_use("codex")) == (False, None, [], None)
    assert cli("setup", "--with", "codex", "--learn", "--past").code == 0
    assert (settings().learns, len(held()), in_use("codex")) == (True, 2, default_memory())


def test_a_second_run_repairs_and_undoes_nothing_that_the_user_did(machine, cli, quick):
    machine.has("claude-code", "codex")
    cli("setup", "--yes")
    for name in ("learn_with", "embedding_model"):
        assert cli("config", "unset", name).code == 0
    cli("uninstall", "--host", "codex")
    shutil.rmtree(machine.user / ".claude" / "skills")
    assert cli("setup", "--yes").code == 0
    assert (machine.user / ".claude/skills/memory-honcho/hooks/hooks.json").exists()
    assert (settings().learns, settings().embedding_model, in_use("codex")) == (False, None, None)


def test_a_host_that_fails_does_not_stop_the_others(machine, cli):
    machine.has(*HOSTS)
    machine.write(".codex/hooks.json", "{ broken")
    machine.write(".hermes/plugins", "not a folder")
    done = cli("setup", "--yes", "--no-meaning")
    assert (done.code, f"Claude Code: {WORKS}" in done.out) == (1, True)
    assert ("- Codex: " in done.err, "- Hermes: " in done.err) == (True, True)
    assert (in_use("claude-code"), in_use("codex"), in_use("hermes")) == (default_memory(), None, None)


def test_the_trial_fails_where_the_host_would(machine, cli):
    machine.has("hermes")
    [module] = machine.user.parent.glob("hermes-python/**/site-packages/agent/memory_provider.py")
    module.write_text("raise ImportError('no such base class')")
    done = cli("setup", "--yes", "--no-meaning")
    assert (done.code, "no such base class" in done.err, WORKS in done.out) == (1, True, False)


def test_without_its_model_recall_is_by_words_until_the_next_run(machine, cli, quick, monkeypatch):
    machine.has("claude-code")
    with monkeypatch.context() as offline:
        offline.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        offline.setattr(setup_command, "DEFAULT_MODEL", "nobody/nothing")
        done = cli("setup", "--yes")
    assert (done.code, "Recall is by words for now" in done.out, settings().embedding_model) == (0, True, None)
    assert "memory-honcho setup --meaning" in cli("doctor").out
    assert cli("setup").code == 0
    assert settings().embedding_model


def separate(machine, cli, name, fact, *options):
    home = host_named(name).folder()
    assert cli("install", "--host", name, "--home", home, "--yes", *options).code == 0
    assert cli("note", fact, "--home", home).code == 0
    return Paths(home)


def test_separate_memories_become_one_and_another_workspace_stays_apart(machine, cli, quick, fake):
    machine.has(*HOSTS)
    server = ["--option", f"base_url={fake.url}", "--option"]
    separate(machine, cli, "claude-code", "Keeps bees", *server, "workspace=ours")
    separate(machine, cli, "codex", "Plays the cello")
    at_work = separate(machine, cli, "hermes", "Signs the payroll", *server, "workspace=work")
    setup_command.record_default(in_use("claude-code"))
    done = cli("setup", "--yes")
    assert (done.code, f"{at_work.data} stays apart" in done.out) == (0, True)
    assert held("conclusion") == ["Keeps bees", "Plays the cello"]
    assert [in_use(name) for name in HOSTS] == [default_memory(), default_memory(), at_work]


def test_the_plan_counts_no_past_that_a_merge_brings(machine, cli):
    machine.has("claude-code", "codex")
    setup_command.record_default(separate(machine, cli, "codex", "Plays the cello"))
    other = separate(machine, cli, "claude-code", "Keeps bees")
    machine.write(".claude/projects/p/s1.jsonl", transcript("Fix the kiln", "Fixed."))
    assert "Claude Code: 2 messages" in cli("setup", "--preview").out
    cli("import", "--history", "--home", other.home)
    assert "There is no past to bring in." in cli("setup", "--preview").out


def test_the_plan_names_no_key_where_none_is_given(machine, cli, fake):
    assert "Save base_url, mirror in" in cli("setup", "--honcho", fake.url, "--preview").out


def test_an_agent_that_was_given_its_own_memory_keeps_it(machine, cli, quick, tmp_path):
    machine.has("claude-code", "codex")
    cli("setup", "--yes", "--no-meaning")
    assert cli("install", "--host", "codex", "--home", tmp_path / "private", "--yes").code == 0
    cli("note", "Signs the payroll", "--host", "codex")
    assert cli("setup", "--yes").code == 0
    assert (in_use("codex"), held("conclusion")) == (Paths(tmp_path / "private"), [])
    assert cli("setup", "--yes", "--with", "codex").code == 0
    assert (in_use("codex"), held("conclusion")) == (default_memory(), ["Signs the payroll"])


def test_doctors_hint_for_a_separate_memory_leaves_it_separate(machine, cli, quick, tmp_path):
    machine.has("claude-code", "codex", "gemini")
    private = Paths(tmp_path / "private")
    cli("setup", "--yes", "--no-meaning", "--without", "gemini")
    cli("install", "--host", "codex", "--home", private.home, "--yes")
    cli("note", "Signs the payroll", "--host", "codex")
    cli("note", "Keeps bees")
    hint = f"setup --meaning --home {private.home}"
    assert f"`memory-honcho {hint}`" in cli("doctor", "--host", "codex").out
    assert cli("setup", "--meaning", "--home", private.home, "--yes").code == 0
    assert (bool(load(private).settings.embedding_model), settings().embedding_model) == (True, None)
    assert [in_use(name) for name in ("claude-code", "codex", "gemini")] == [default_memory(), private, None]
    assert held("conclusion") == ["Keeps bees"]


def with_hermes_own_provider(machine, fake):
    machine.write(".hermes/config.yaml", "memory:\n  provider: honcho\n")
    machine.write(".hermes/honcho.json", json.dumps({"baseUrl": fake.url, "peerName": "ilka", "pinUserPeer": True}))


def test_hermes_alone_keeps_its_honcho_and_no_sender_passes_for_the_operator(machine, cli, quick, fake):
    machine.has("hermes")
    with_hermes_own_provider(machine, fake)
    assert "take every sender for you" in cli("install", "--host", "hermes", "--preview").out
    done = cli("setup", "--yes", "--no-meaning")
    assert (done.code, "is sent every chat" in done.out, "import --from-honcho" in done.out) == (0, True, True)
    assert (settings().base_url, settings().unknown_senders) == (fake.url, "per-sender")


def test_the_plan_names_the_honcho_of_a_host_that_comes_back(machine, cli, fake):
    machine.has("hermes")
    cli("note", "Keeps bees", "--home", machine.user / ".hermes")
    machine.write(".hermes/.env", f"HONCHO_BASE_URL={fake.url}\n")
    assert f"{fake.url}) is sent every chat" in cli("setup", "--preview").out


@pytest.mark.parametrize("named_by", ["variable", "provider"])
def test_an_agents_own_honcho_is_not_sent_the_others_chats(machine, cli, quick, fake, named_by):
    machine.has("claude-code", "hermes")
    if named_by == "variable":
        machine.write(".hermes/.env", f"HONCHO_BASE_URL={fake.url}\n")
    else:
        with_hermes_own_provider(machine, fake)
    assert "Hermes is left out: it uses the Honcho workspace" in cli("setup", "--yes").out
    assert (in_use("hermes"), cli("status", "--json").json["honcho"]) == (None, None)


@pytest.mark.parametrize("killed_in", ["_save_answers", "_download", "_take", "_import", "_conclude"])
def test_a_run_that_is_cut_off_is_finished_by_the_next(machine, cli, quick, monkeypatch, killed_in):
    machine.has("claude-code", "codex")
    machine.write(".claude/projects/p/s1.jsonl", transcript("Fix the kiln", "Fixed."))
    separate(machine, cli, "claude-code", "Keeps bees")
    separate(machine, cli, "codex", "Plays the cello")

    def kill(*_arguments):
        raise SystemExit(137)

    with monkeypatch.context() as killing:
        killing.setattr(setup_command._Run, killed_in, kill)
        assert cli("setup", "--yes").code == 137
    assert cli("setup", "--yes").code == 0
    assert (held(), held("conclusion")) == (["Fix the kiln", "Fixed."], ["Keeps bees", "Plays the cello"])
    assert in_use("claude-code") == in_use("codex") == default_memory()
    assert (settings().learns, bool(settings().embedding_model)) == (True, True)


def test_honcho_gets_what_is_here_and_a_second_machine_gets_it_back(machine, cli, fake, monkeypatch, tmp_path):
    machine.has("claude-code")
    machine.write(".claude/projects/p/s1.jsonl", transcript("Fix the kiln", "Fixed."))
    cli("note", "Keeps bees")
    asked = []
    monkeypatch.setattr(setup_command, "on_terminal", lambda: True)
    monkeypatch.setattr(setup_command, "ask", lambda _question, secret: asked.append(secret) or "made-up-key")
    done = cli("setup", "--honcho", fake.url, "--yes")
    assert (done.code, asked, settings().api_key.get_secret_value()) == (0, [True], "made-up-key")
    assert "made-up-key" not in done.out + done.err
    assert "is sent every chat" in done.out and "The mirror copies" in done.out

    second = tmp_path / "second"
    assert cli("setup", "--honcho", fake.url, "--yes", "--home", second, "--without", "claude-code").code == 0
    with Memory(second) as memory:
        assert (archived(memory), archived(memory, "conclusion")) == (["Fix the kiln", "Fixed."], ["Keeps bees"])


def test_the_trial_reaches_no_server_that_a_variable_names(machine, cli, fake, monkeypatch):
    machine.has("claude-code", "hermes")
    monkeypatch.setenv("HONCHO_BASE_URL", fake.url)
    machine.write(".hermes/.env", f"HONCHO_BASE_URL={fake.url}\n")
    cli("note", "Keeps bees")
    assert cli("setup", "--yes", "--no-meaning").out.count(WORKS) == 2
    for text, is_sent in (("Keeps bees", True), (RULE, False), (MESSAGE, False)):
        assert any(request.holds(text) for request in fake.requests) == is_sent


def test_a_server_that_does_not_answer_changes_nothing(machine, cli):
    machine.has("claude-code")
    gone = FakeServer()
    gone.stop()
    assert cli("setup", "--honcho", gone.url, "--yes").code != 0
    assert machine.files() == {}


def test_install_brings_the_memory_along_to_another_home(machine, cli, tmp_path):
    machine.has("codex")
    separate(machine, cli, "codex", "Keeps bees")
    assert cli("install", "--host", "codex", "--home", tmp_path / "elsewhere", stdin="\n").code == 0
    assert "Keeps bees" in cli("show", "facts", "--home", tmp_path / "elsewhere").out


@pytest.mark.parametrize("answer", ["", "n"])
def test_install_offers_the_existing_memory(machine, cli, quick, monkeypatch, answer):
    machine.has("claude-code", "codex")
    shared = separate(machine, cli, "claude-code", "Keeps bees")
    monkeypatch.setattr("memory_honcho.cli.install_command.on_terminal", lambda: True)
    done = cli("install", "--host", "codex", stdin=f"{answer}\n" + "\n" * 4)
    assert "Share the memory of Claude Code?" in done.err
    assert cli("setup", "--yes", "--no-meaning").code == 0
    assert in_use("codex") == (Paths(host_named("codex").folder()) if answer else shared)


@pytest.mark.parametrize("flags", [[], ["--yes", "--learn"]])
def test_with_only_copilot_learning_stays_off_until_an_agent_has_a_model(machine, cli, quick, flags):
    machine.has("copilot", "cursor")
    done = cli("setup", "--no-meaning", *flags, stdin="\n")
    assert (done.code, settings().learn_with) == (0, "off")
    assert "No learning" in done.out
    assert "Copilot CLI: it hides its model's address" in done.out
    assert "Learn from chats" not in done.out + done.err
    assert cli("doctor").code == 0

    machine.has("claude-code")
    assert "Learn from chats?" in cli("setup", stdin="\n\n").err
    assert settings().learn_with == "host"


def test_with_only_copilot_a_named_model_learns(machine, cli, quick):
    machine.has("copilot")
    named = "--option", "learn_with=small", "--option", "learn_base_url=http://127.0.0.1:1/v1"
    assert "Learn from chats, with small" in cli("setup", "--yes", "--no-meaning", *named).out
    assert settings().learn_with == "small"


def test_the_other_coding_agents_and_the_mcp_clients_are_offered_in_the_same_question(machine, cli):
    more = ("copilot", "gemini", "opencode", "cursor", "claude-desktop")
    machine.has(*more)
    theirs = '{"mcpServers": {"other": {"command": "other"}}}'
    machine.write(".cursor/mcp.json", theirs)
    assert cli("setup", "--preview").out.count("Add the MCP server") == 2

    done = cli("setup", "--yes", "--no-meaning", "--without", "claude-desktop")
    assert (done.code, done.err, done.out.count(WORKS)) == (0, "", 4)
    assert "Your chats in Copilot CLI wait for another agent's model" in done.out
    assert [in_use(name) for name in more] == [*[default_memory()] * 4, None]
    assert set(json.loads((machine.user / ".cursor/mcp.json").read_text())["mcpServers"]) == {"other", "memory-honcho"}

    assert cli("uninstall", "--yes").code == 0
    assert {in_use(name) for name in more} == {None}
    assert (machine.user / ".cursor/mcp.json").read_text() == theirs
