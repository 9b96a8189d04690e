"""What `uninstall` leaves in the real host. This runs when DEMIURGE_PYTHON names its Python."""

import pytest

from support.real_demiurge import PYTHON, demiurge

pytestmark = pytest.mark.skipif(not PYTHON, reason="DEMIURGE_PYTHON is not set")


def test_the_staged_repository_goes_with_the_last_core_that_uses_it(paths, configure, cli):
    staged, config = paths.home / "memory" / "honcho-package", paths.home / "config.yaml"
    demiurge(paths.home, "init")
    assert cli("install", "--demiurge", PYTHON, "--option", "peer_name=ilka", "--yes").code == 0
    assert cli("install", "--demiurge", PYTHON, "--core", "evolver", "--yes").code == 0

    assert cli("uninstall", "--host", "demiurge", "--core", "evolver").code == 0
    assert (staged.exists(), staged.name in config.read_text()) == (True, True)
    assert cli("uninstall", "--host", "demiurge").code == 0
    assert (staged.exists(), staged.name in config.read_text()) == (False, False)
    assert "not installed" in cli("uninstall", "--host", "demiurge").out

    assert cli("install", "--yes").code == 0
    assert "ilka" in paths.installed_config.read_text()
