import io
import json
import os
import socket
import sys
import uuid
from contextlib import contextmanager

import pytest
import yaml
from hypothesis import HealthCheck, settings

from memory_honcho import Memory
from memory_honcho.base.files import put_in_place
from memory_honcho.base.guard import Guard
from memory_honcho.capture.turns import Archiving
from memory_honcho.cli import main
from memory_honcho.erasing.retention import Retention
from memory_honcho.honcho.asking import Reasoning
from memory_honcho.honcho.delivery import Delivery
from memory_honcho.honcho.sync import Sync
from memory_honcho.recall.meaning import Embedding
from memory_honcho.settings.paths import Paths
from memory_honcho.settings.sources import is_setting_variable
from memory_honcho.store.database import Database
from support.fake_server import FakeServer
from support.helpers import Outcome, stop_jobs
from support.machines import Machine
from support.workers import end_workers

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Generous, so that no result depends on how busy the machine is.
PATIENT = {"recall_wait_ms": 20_000, "timeout_seconds": 20}
# Packages and models are not fetched again for each test's user.
DOWNLOADS = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111


@pytest.fixture(autouse=True)
def paths(tmp_path, monkeypatch):
    """Every test has its own home, and none of the developer's settings."""
    for name in list(os.environ):
        if is_setting_variable(name) or name.upper().endswith("_PROXY") or name in ("DEMIURGE_HOME", "HONCHO_URL"):
            monkeypatch.delenv(name)
    user = tmp_path / "user"
    monkeypatch.setenv("XDG_CACHE_HOME", DOWNLOADS)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(user))
    for name in ("XDG_DATA_HOME", "LOCALAPPDATA", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(user / "data"))
    for name in ("XDG_CONFIG_HOME", "OPENCLAW_STATE_DIR", "OPENCLAW_CONFIG_PATH", "OPENCLAW_PROFILE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("COPILOT_HOME", "GEMINI_CLI_HOME", "OPENCODE_DB"):
        monkeypatch.delenv(name, raising=False)
    # Only a test that gives a real host a stand-in model may find that host.
    for command in ("CLAUDE", "CODEX", "COPILOT", "GEMINI", "OPENCLAW", "OPENCODE"):
        monkeypatch.delenv(f"{command}_BIN", raising=False)
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / "no-hermes"))
    monkeypatch.setenv("OPENCLAW_HOME", str(tmp_path / "no-openclaw"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "user" / ".claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "user" / ".codex"))
    monkeypatch.setenv("MEMORY_HONCHO_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("memory_honcho.api.memory.STORE_WAIT_SECONDS", 20)
    return Paths.find()


@pytest.fixture(autouse=True)
def no_worker_stays(tmp_path):
    yield
    end_workers(tmp_path)


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """The SDK's default is Honcho Cloud. A name other than loopback's is never even looked up."""
    resolve, strays = socket.getaddrinfo, []

    def guarded(host, *arguments, **more):
        if host not in ("127.0.0.1", "localhost", "::1", None):
            strays.append(host)
            raise socket.gaierror("tests stay on loopback")
        return resolve(host, *arguments, **more)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert not strays


@pytest.fixture(autouse=True)
def bugs(monkeypatch):
    """The guard keeps a bug from a host, but not from a test."""
    caught, report = [], Guard.report_bug
    monkeypatch.setattr(
        Guard, "report_bug", lambda guard, doing, error: (caught.append(error), report(guard, doing, error))
    )
    yield caught
    if caught:
        raise caught[0]


@pytest.fixture
def configure(paths):
    """Adds settings to settings.yaml; None takes one out."""
    values = dict(PATIENT)

    def write(**more):
        values.update(more)
        paths.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = paths.home / "settings.draft"
        draft.touch(0o600)
        draft.write_text(yaml.safe_dump({name: value for name, value in values.items() if value is not None}))
        put_in_place(draft, paths.settings, durable=False)

    write()
    return write


@pytest.fixture
def open_memory(configure):
    """Opens the home again, as after a restart."""
    opened = []

    def open_one(*arguments):
        opened.append(Memory(*arguments))
        return opened[-1]

    yield open_one
    for memory in opened:
        memory.close(0.2)


@pytest.fixture
def memory(open_memory):
    return open_memory()


@pytest.fixture
def still(open_memory):
    """A memory with no jobs in the background, so that only `flush` delivers and faults fall where they are put."""
    memory = open_memory()
    stop_jobs(memory, Archiving, Delivery, Embedding, Sync, Reasoning, Retention)
    return memory


@pytest.fixture
def server(configure):
    """A fake Honcho, which the home is connected to."""
    fake = FakeServer()
    configure(base_url=fake.url)
    yield fake
    fake.stop()


@pytest.fixture(params=["fake", "real"])
def honcho(request, configure):
    """The SDK, on a throwaway workspace that the home is connected to: of the fake, and of HONCHO_TEST_URL."""
    from honcho import Honcho

    if request.param == "fake":
        fake = request.getfixturevalue("server")
        url, key, fake.derives = fake.url, "local", True
    elif url := os.environ.get("HONCHO_TEST_URL"):
        key = os.environ.get("HONCHO_TEST_KEY", "local")
    else:
        pytest.skip("HONCHO_TEST_URL is not set")
    workspace = f"memory-honcho-test-{uuid.uuid4().hex[:12]}"
    configure(base_url=url, api_key=key, workspace=workspace)
    return Honcho(base_url=url, api_key=key, workspace_id=workspace, max_retries=0, timeout=20)


@pytest.fixture
def cli(capsys, monkeypatch):
    def run(*arguments, stdin=""):
        capsys.readouterr()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()), "utf-8"))
        return Outcome(main([str(argument) for argument in arguments]), *capsys.readouterr())

    return run


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    return write


@pytest.fixture
def install(cli, tmp_path):
    """Installs into a coding agent that only says its version."""
    program = tmp_path / ("host.cmd" if os.name == "nt" else "host.sh")
    program.write_text(("@" if os.name == "nt" else "#!/bin/sh\n") + "echo GitHub Copilot CLI 1.2.3\n")
    program.chmod(0o755)
    return lambda host, *more: cli("install", "--host", host, "--program", program, "--yes", *more)


@pytest.fixture
def steps(monkeypatch):
    """One item for each instruction that SQLite runs on the archive."""
    taken, connect = [], Database.connect

    @contextmanager
    def counting(database, *arguments, **more):
        with connect(database, *arguments, **more) as db:
            db.set_progress_handler(lambda: taken.append(1), 1)
            yield db

    monkeypatch.setattr(Database, "connect", counting)
    return taken


@pytest.fixture
def machine(configure, paths, tmp_path):
    """Makes another home, a mirror of the workspace that this test's own is connected to."""
    made = []

    def make(**settings):
        own = yaml.safe_load(paths.settings.read_text())
        made.append(Machine(tmp_path / f"machine{len(made)}", own | {"mirror": True} | settings))
        return made[-1]

    yield make
    for one in made:
        one.memory.close(0)
