"""Which memory a command uses when it names none."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from memory_honcho import Memory
from memory_honcho.hosts.shared.host import host_named
from memory_honcho.hosts.shared.installation import Installation, installation_file
from memory_honcho.hosts.shared.memories import default_memory, memories_found, record_default
from memory_honcho.settings import editing
from memory_honcho.settings.paths import Paths, own_home
from memory_honcho.web.site import Access, build_site
from memory_honcho.web.visit import Served


@pytest.fixture(autouse=True)
def no_home_named(paths, monkeypatch):
    monkeypatch.delenv("MEMORY_HONCHO_HOME")


def installed(host, home=None):
    folder = host_named(host).folder()
    installation_file(folder).write(Installation(home=str(home or folder), release="1"))
    return Paths(home or folder)


def used(cli, *flags):
    return Path(cli("status", "--json", *flags).json["data"])


def test_a_new_memory_is_in_the_users_data_folder(cli, tmp_path):
    assert own_home().is_relative_to(tmp_path)
    assert used(cli) == used(cli, "--host", "codex") == Memory().paths.data == Paths(own_home()).data


def test_a_new_memory_is_where_demiurge_can_use_it(cli):
    theirs = Paths(Path.home() / ".demiurge")
    theirs.core_folder.mkdir(parents=True)
    assert used(cli) == theirs.data


@pytest.mark.parametrize("host", ["claude-code", "codex", "hermes", "openclaw"])
def test_the_only_memory_is_the_default(cli, host):
    theirs = installed(host)
    assert used(cli) == theirs.data


def test_hosts_that_are_installed_one_by_one_share_a_memory(install):
    assert install("claude-code").code == install("codex").code == 0
    [memory] = memories_found()
    assert {host.name for host, _ in memory.hosts} == {"claude-code", "codex"}


def test_none_of_several_is_changed_until_one_is_the_default(cli):
    codex, hermes = installed("codex"), installed("hermes")
    refused = cli("note", "Keeps bees")
    assert refused.code == 1
    assert all(word in refused.err for word in (str(codex.home), str(hermes.home), "memory-honcho setup"))
    record_default(hermes)
    assert cli("note", "Keeps bees").code == 0
    assert "Keeps bees" in cli("show", "facts", "--host", "hermes").out
    assert "Keeps bees" not in cli("show", "facts", "--host", "codex").out


def test_a_program_that_names_no_home_keeps_its_data(cli):
    earlier = Path.home() / ".demiurge"
    record_default(installed("codex"))
    assert Memory().paths == default_memory()
    cli("note", "Keeps bees", "--home", earlier)
    assert Memory().paths.home == earlier


def test_each_memory_is_found_with_its_workspace_and_further_cores(cli):
    hermes, codex = installed("hermes"), installed("codex")
    (hermes.home / ".env").write_text("HONCHO_BASE_URL=http://127.0.0.1:9\nMEMORY_HONCHO_WORKSPACE=bees\n")
    cli("note", "Keeps bees", "--home", codex.home, "--core", "gardener")
    assert {one.paths: (one.workspace, one.is_further_core) for one in memories_found()} == {
        hermes: ("bees at http://127.0.0.1:9", False),
        codex: ("", False),
        Paths(codex.home, "gardener"): ("", True),
    }


def test_a_hint_for_another_memory_works_as_printed(cli, tmp_path):
    record_default(installed("codex"))
    other = ("--home", tmp_path / "my notes", "--core", "gardener")
    cli("note", "Likes `memory-honcho status`", *other)
    suggested = re.search(r"`memory-honcho (show peers[^`]*)`", cli("export", "--peer", "nobody", *other).err)[1]
    assert "owner" in cli(*shlex.split(suggested)).out
    assert "`memory-honcho status`" in cli("show", "facts", *other).out
    assert "`memory-honcho show peers`" in cli("export", "--peer", "nobody").err


def test_the_pages_hints_name_its_memory(tmp_path):
    access = Access()
    with Memory(tmp_path / "other") as memory:
        client = build_site(Served(memory), access).test_client()
        client.get(f"{access.path}/?token={access.token}")
        page = client.get(f"{access.path}/health").text
    assert f"<code>memory-honcho config set learn_with host --home {tmp_path / 'other'}</code>" in page


def test_status_and_doctor_cover_every_host(cli, install):
    install("claude-code")
    install("codex")
    assert cli("status", "--json").json["hosts"] == ["claude-code", "codex"]
    shutil.rmtree(host_named("claude-code").folder() / "skills")
    checks = cli("doctor", "--json").json["checks"]
    assert any(one["state"] == "failed" and one["detail"].startswith("Claude Code: ") for one in checks)
    assert any(one["state"] == "ok" and one["detail"].startswith("Codex: ") for one in checks)


@pytest.mark.parametrize("command", ["status", "doctor"])
@pytest.mark.parametrize("reason", ["chosen", "workspace"])
def test_a_second_memory_is_noticed_unless_it_has_a_reason(cli, command, reason, server):
    codex, hermes = installed("codex"), installed("hermes")
    record_default(codex)
    assert "`memory-honcho setup` makes them one" in cli(command).out
    if reason == "chosen":
        record_default(codex, apart=[hermes])
    else:
        for paths in (codex, hermes):
            editing.save(paths, {"base_url": server.url, "workspace": paths.home.name})
    assert "makes them one" not in cli(command).out


def test_history_is_that_of_every_host_that_has_any(cli, install):
    install("claude-code")
    installed("openclaw", default_memory().home)
    said = {"user": "My kayak is orange", "assistant": "Noted"}
    lines = [
        {"type": role, "promptId": "1", "timestamp": "2026-01-01T10:00:00Z", "message": {"id": role, "content": text}}
        for role, text in said.items()
    ]
    transcript = host_named("claude-code").folder() / "projects" / "shop" / "chat.jsonl"
    transcript.parent.mkdir(parents=True)
    transcript.write_text("\n".join(map(json.dumps, lines)))
    done = cli("import", "--history", "--yes")
    assert (done.code, "OpenClaw's past chats cannot be imported" in done.err) == (0, True)
    assert "My kayak is orange" in cli("search", "kayak").out
    assert cli("import", "--history", "--host", "openclaw").code == 1
