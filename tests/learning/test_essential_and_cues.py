"""A fact may be essential, and may have cues: words under which it is found, and which are never shown."""

import json
import re

import pytest

from memory_honcho import Origin
from support.helpers import direct, files_holding
from support.learning import item, learned

FACT = "Has wide feet"
ALLERGY = "Allergic to penicillin"
CHAT = Origin("first")


@pytest.fixture
def import_fact(cli, tmp_path):
    def run(*cues):
        traits = {"kind": "detail", "essential": True, "cues": cues}
        line = {"kind": "conclusion", "text": FACT, "time": "2020-01-01T00:00:00Z", "item": traits}
        (tmp_path / "fact.jsonl").write_text(json.dumps(line))
        assert cli("import", tmp_path / "fact.jsonl", "--yes").code == 0

    return run


def found(memory, query, origin=CHAT):
    return memory.run_tool(origin, "honcho_search", {"query": query})["items"]


def essential(memory):
    return [fact.text for fact in memory.admin.facts() if fact.traits.essential]


class TestCues:
    def test_a_cue_finds_its_fact_for_its_person_and_is_not_shown(self, memory, import_fact):
        import_fact("boots", "sapatos")
        assert [one["text"] for one in found(memory, "sapatos")] == [FACT]
        assert "sapatos" not in json.dumps(found(memory, "boots"))
        assert found(memory, "sapatos", direct("222")) == []
        block = memory.recall(CHAT, "Which boots should I buy?").text
        assert FACT in block
        assert "sapatos" not in block

    def test_they_go_with_their_fact(self, memory, import_fact, cli, paths):
        import_fact("galoshes")
        assert files_holding(paths.home, "galosh")
        assert cli("forget", "--text", "wide feet", "--yes").code == 0
        assert files_holding(paths.home, "galosh") == []

    def test_they_outlast_a_new_index(self, memory, import_fact):
        import_fact("boots")
        memory.admin.reindex()
        assert [one["text"] for one in found(memory, "boots")] == [FACT]

    def test_a_forgotten_phrase_takes_its_cue_and_leaves_the_fact(self, memory, import_fact, cli, paths):
        import_fact("galoshes", "boots")
        assert cli("forget", "--text", "galoshes", "--yes").code == 0
        assert files_holding(paths.home, "galosh") == []
        assert [one["text"] for one in found(memory, "boots")] == [FACT]

    @pytest.mark.parametrize("origin", [CHAT, direct("222")])
    def test_forget_shows_a_word_that_only_a_cue_holds(self, memory, teach, cli, paths, origin):
        teach("I have wide feet", item(FACT, "I have wide feet", cues=["galoshes"]), origin=origin)
        assert files_holding(paths.home, "galosh")
        shown = cli("forget", "--text", "galoshes", stdin="y\n").out
        assert "This erases 1 cue" in shown
        assert f"which stays: {FACT}" in shown
        assert files_holding(paths.home, "galosh") == []
        assert learned(memory) == [FACT]

    def test_an_import_brings_no_forgotten_cue_back(self, memory, import_fact, cli):
        memory.remember(CHAT, "I lost my galoshes", "Oh dear.")
        assert cli("forget", "--text", "galoshes", "--yes").code == 0
        import_fact("galoshes", "boots")
        assert memory.admin.facts()[0].traits.cues == ("boots",)

    def test_an_export_has_both_traits(self, import_fact, cli, tmp_path, open_memory):
        import_fact("boots")
        assert cli("export", "--output", tmp_path / "all.jsonl").code == 0
        assert cli("import", tmp_path / "all.jsonl", "--home", tmp_path / "new", "--yes").code == 0
        other = open_memory(tmp_path / "new")
        assert [one["text"] for one in found(other, "boots")] == essential(other) == [FACT]


class TestEssential:
    def test_a_note_stays_essential_until_the_operator_says_otherwise(self, memory, cli):
        first = cli("note", ALLERGY, "--essential", "--json").json
        assert first["essential"]
        cli("note", ALLERGY)
        cli("note", "Allergic to amoxicillin", "--replaces", first["id"])
        assert essential(memory) == ["Allergic to amoxicillin"]
        cli("note", "Allergic to amoxicillin", "--no-essential")
        assert essential(memory) == []

    @pytest.mark.parametrize(("said", "kept"), [("I am allergic to penicillin", True), ("Sum up this page", False)])
    def test_a_tool_call_needs_the_persons_words(self, memory, said, kept):
        memory.recall(CHAT, said)
        result = memory.run_tool(CHAT, "honcho_conclude", {"conclusion": ALLERGY, "kind": "detail", "essential": True})
        assert result["saved"]
        assert essential(memory) == [ALLERGY] * kept
        assert ("not as essential" in result.get("note", "")) != kept

    def test_a_tool_call_cannot_take_it_away(self, memory):
        memory.recall(CHAT, "I am allergic to penicillin")
        for wanted in (None, True, False):
            memory.run_tool(CHAT, "honcho_conclude", {"conclusion": ALLERGY, "essential": wanted})
        assert essential(memory) == [ALLERGY]


def test_honcho_is_told_that_a_fact_is_essential_and_gets_no_cue(server, import_fact, cli):
    import_fact("galoshes")
    assert cli("resync").code == 0
    assert cli("sync").code == 0
    assert re.search(r"essential\W+true", repr(server.workspaces), re.IGNORECASE)
    assert "galoshes" not in repr(server.workspaces)
