import os
import subprocess
import sys

import pytest

from memory_honcho.hosts.shared.host import as_the_host_sees_it, host_named
from memory_honcho.hosts.shared.installation import Installation, installation_file
from memory_honcho.settings.sources import load
from support.platforms import WINDOWS

HOSTS = ["demiurge", "hermes", "openclaw"]
URL = "http://127.0.0.1:8000"


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("HERMES_", "OPENCLAW_", "MEMORY_HONCHO_"))]:
        monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    if WINDOWS:  # Hermes' usual folder is another there.
        monkeypatch.setenv("HERMES_HOME", str(tmp_path / ".hermes"))
    monkeypatch.setenv("HERMES_MANAGED_DIR", str(tmp_path / "managed"))
    return {host: tmp_path / f".{host}" for host in HOSTS}


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding=encoding)


def seen(host, name="HONCHO_BASE_URL", home=None):
    with as_the_host_sees_it(host_named(host), home, "assistant"):
        return os.environ.get(name)


def install(folder, home, release="1"):
    installation_file(folder).write(Installation(home=str(home), release=release))


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_hosts_variables_are_lent_and_taken_back(folders, host, encoding):
    lines = f'export HONCHO_BASE_URL="{URL}"\n# é\nno_proxy=a # b\nOTHER_KEY=x\nMEMORY_HONCHO_HOME=elsewhere\n'
    write(folders[host] / ".env", lines, encoding)
    before = dict(os.environ)
    with pytest.raises(KeyboardInterrupt), as_the_host_sees_it(host_named(host), None, "assistant") as paths:
        assert paths.home == folders[host]
        assert load(paths).settings.base_url == URL
        assert os.environ.keys() - before.keys() == {"HONCHO_BASE_URL", "NO_PROXY" if WINDOWS else "no_proxy"}
        raise KeyboardInterrupt
    assert dict(os.environ) == before


@pytest.mark.parametrize(("host", "value"), [("demiurge", "${A}"), ("hermes", "file"), ("openclaw", "shell")])
def test_each_host_has_its_own_precedence_and_expansion(folders, monkeypatch, host, value):
    monkeypatch.setenv("HONCHO_BASE_URL", "shell")
    write(folders[host] / ".env", "A=file\nHONCHO_BASE_URL=${A}")
    assert seen(host) == value
    assert os.environ["HONCHO_BASE_URL"] == "shell"


@pytest.mark.parametrize(
    ("host", "sources"),
    [
        ("hermes", [".hermes/config.yaml", ".hermes/hermes-agent/.env", ".hermes/.env", "managed/.env"]),
        ("openclaw", [".openclaw/openclaw.json", ".config/openclaw/gateway.env", ".openclaw/.env"]),
    ],
)
def test_each_source_beats_the_one_before(tmp_path, host, sources):
    forms = {"yaml": "HONCHO_BASE_URL: %s", "json": "{env: {vars: {HONCHO_BASE_URL: '%s'}}}"}
    for source in sources:
        write(tmp_path / source, forms.get(source[-4:], "HONCHO_BASE_URL=%s") % source)
        assert seen(host) == source


@pytest.mark.parametrize("other", [".hermes", ".hermes/profiles/work", ".openclaw", ".openclaw-work"])
def test_another_host_counts_while_it_is_installed_on_this_home(folders, tmp_path, other):
    write(tmp_path / other / ".env", f"HONCHO_BASE_URL={URL}")
    install(tmp_path / other, folders["demiurge"])
    assert seen("demiurge") == URL
    assert seen("demiurge", home=tmp_path / "another") is None
    install(tmp_path / other, folders["demiurge"], release="")
    assert seen("demiurge") is None


def test_another_host_only_fills_in_and_never_gets_this_ones_key(folders):
    write(folders["demiurge"] / "agents/assistant/agent/lib/memory_honcho/config.yaml", "")
    write(folders["demiurge"] / ".env", f"HONCHO_BASE_URL={URL}\nMEMORY_HONCHO_WORKSPACE=theirs")
    install(folders["hermes"], folders["demiurge"])
    assert seen("hermes") == URL
    write(folders["hermes"] / ".env", "HONCHO_API_KEY=cloud\nMEMORY_HONCHO_WORKSPACE=ours")
    assert seen("hermes", "MEMORY_HONCHO_WORKSPACE") == "ours"
    assert seen("hermes") is None


def test_what_is_no_source_of_variables_stops_no_command(folders):
    write(folders["openclaw"] / "openclaw.json", "{env: ")
    (folders["openclaw"] / ".env").mkdir()
    assert seen("openclaw") is None


def test_nothing_slow_is_imported():
    script = """
import sys
from memory_honcho.hosts.shared.host import as_the_host_sees_it, host_named
for host in sys.argv[1:]:
    with as_the_host_sees_it(host_named(host), None, "assistant"):
        assert not {"dotenv", "packaging", "memory_honcho.hosts.shared.installer"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, *HOSTS], check=True)
