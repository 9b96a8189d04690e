import json
import os
from dataclasses import replace

import pytest

from memory_honcho import Origin
from memory_honcho.model.records import FIELDS, Record
from support.helpers import OPERATOR, direct, group, put

SEALED = Record("m_old", "message", "Who said this?", 5.25, "old-peer", "user", "old-peer", "old", "sealed")


def everything(memory):
    return list(memory._wiring.archive.inventory.records())


@pytest.fixture
def lived_in(memory, tmp_path):
    memory.remember(Origin("s 1", directory=tmp_path), "My kayak is orange. 我的船", "Noted\nin two lines.")
    memory.remember(direct("111"), "My key is under the red pot.", "Safe with me.")
    memory.remember(group("111"), "Lunch is at noon.", "See you all.")
    memory.run_tool(OPERATOR, "honcho_conclude", {"conclusion": "Keeps bees"})
    memory.run_tool(OPERATOR, "honcho_profile", {"card": ["Name: Ilka", "Lives in Graz"]})
    memory.run_tool(OPERATOR, "honcho_profile", {"peer": "ai", "card": ["Is brief"]})
    memory.run_tool(direct("111"), "honcho_profile", {"card": []})
    put(memory, [SEALED])
    return memory


def test_importing_an_export_gives_the_same_memory(lived_in, cli, open_memory, tmp_path):
    file, other = tmp_path / "all.jsonl", tmp_path / "other"
    assert cli("export", "--output", file, "--json").json == {"output": str(file), "records": 11}
    report = cli("import", file, "--home", other, "--json").json
    assert (report["added"], report["sealed"]) == ({"messages": 7, "conclusions": 1, "cards": 3}, 1)
    assert everything(open_memory(other)) == everything(lived_in)
    assert cli("export", "--home", other).out == file.read_text("utf-8")
    assert cli("import", file, "--json").json["present"] == 11


def test_a_line_has_every_field_and_a_version(lived_in, cli):
    line = json.loads(cli("export").out.splitlines()[-1])
    assert list(line) == ["version", *FIELDS]
    assert (line["version"], line["at"]) == (1, "1970-01-01T00:00:05.250000Z")


def test_one_peers_part(lived_in, cli):
    texts = [json.loads(line)["text"] for line in cli("export", "--peer", "telegram:111").out.splitlines()]
    assert texts == ["My key is under the red pot.", "Safe with me.", "Lunch is at noon.", "See you all.", ""]


def test_a_failed_export_leaves_the_old_file(lived_in, cli, tmp_path):
    file = tmp_path / "out" / "all.jsonl"
    file.parent.mkdir()
    file.write_text("earlier")
    outcome = cli("export", "--peer", "nobody", "--output", file)
    assert (outcome.code, "show peers" in outcome.err) == (1, True)
    assert [(each.name, each.read_text()) for each in file.parent.iterdir()] == [("all.jsonl", "earlier")]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mode bits")
def test_the_file_is_replaced_whole_and_private(lived_in, cli, tmp_path):
    file = tmp_path / "all.jsonl"
    file.write_text("earlier\n" * 10_000)
    file.chmod(0o644)
    cli("export", "--output", file)
    assert (file.stat().st_mode & 0o777, file.read_text("utf-8")) == (0o600, cli("export").out)


def test_it_never_overwrites_the_archive_or_a_folder(lived_in, cli, paths, tmp_path):
    assert [cli("export", "--output", target).code for target in (paths.archive, tmp_path)] == [1, 1]
    assert len(everything(lived_in)) == 11


def test_escape_codes_and_line_separators_are_escaped(memory, cli):
    text = "a\x1b[2J\x9b\u2028\u202eb"
    put(memory, [replace(SEALED, text=text)])  # The first release stored escape codes.
    out = cli("export").out
    assert (out.isascii(), "\x1b" in out, json.loads(out)["text"]) == (True, False, text)


def test_an_empty_home_exports_nothing_and_stays_empty(cli, paths):
    outcome = cli("export")
    assert (outcome.code, outcome.out, paths.home.exists()) == (0, "", False)


def test_sealed_records_are_never_sent(memory, cli, server, tmp_path):
    put(memory, [SEALED])
    cli("export", "--output", tmp_path / "all.jsonl")
    other = tmp_path / "other" / "memory" / "honcho" / "assistant"
    other.mkdir(parents=True)
    (other / "settings.yaml").write_text(f"base_url: {server.url}")
    report = cli("import", tmp_path / "all.jsonl", "--home", tmp_path / "other", "--json").json
    assert (report["sealed"], report["pending"], server.texts()) == (1, 0, [])
