import pytest

from support import other_hosts


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    """OpenClaw's own folder."""
    return other_hosts.isolate(tmp_path, monkeypatch)[1]


@pytest.fixture
def install(cli, state):
    program = other_hosts.stand_in_openclaw(state)
    return lambda *more, **typed: cli("install", "--host", "openclaw", "--program", program, *more, **typed)
