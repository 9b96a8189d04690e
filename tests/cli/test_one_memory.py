"""Which memory a command uses when it names none."""

from pathlib import Path

import pytest

from memory_honcho import Memory
from memory_honcho.hosts.shared.host import host_named
from memory_honcho.hosts.shared.installation import Installation, installation_file
from memory_honcho.hosts.shared.memories import default_memory, memories_found, record_default
from memory_honcho.settings.paths import Paths, own_home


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
