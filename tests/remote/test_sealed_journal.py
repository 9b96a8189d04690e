"""Whoever can read Honcho's database, but lacks the machines' key, cannot guess what was forgotten."""

import json

import pytest

from memory_honcho.errors import HonchoError
from memory_honcho.honcho.wire import JOURNAL, SCRIBE
from memory_honcho.model.phrases import Matcher
from memory_honcho.model.tombstones import id_mark, spared_mark, text_mark
from support.helpers import files_holding
from support.machines import settle

PIN = "The gate opens with 4821."
BEES = "The bees have swarmed."
[PHRASE] = Matcher.of("4821").phrases


def journal(honcho):
    return [json.loads(message.metadata["entry"]) for message in honcho.session(JOURNAL).messages()]


def messages_of(machine):
    return [one for one in machine.memory._wiring.archive.inventory.records() if one.kind == "message"]


def forget_elsewhere(machine, **settings):
    """The forgetting machine never held the message, so only the sealed phrase keeps it out."""
    speaker = machine(mirror=False, **settings)
    speaker.say(PIN, BEES)
    speaker.poll()
    laptop = machine(mirror=False, **settings)
    laptop.forget(text="4821")
    laptop.poll()
    return laptop


def test_the_journal_has_ids_in_the_open_and_nothing_to_try_a_guess_on(honcho, machine):
    laptop = machine(mirror=False)
    laptop.say(PIN)
    fact = laptop.admin.note("The gate's code is 4821")
    laptop.poll()
    [message] = messages_of(laptop)
    laptop.forget(text="4821")
    laptop.poll()
    again = laptop.admin.note("4821 was the old code")
    laptop.poll()
    laptop.admin.queue_everything()
    laptop.poll()

    stones = [stone for entry in journal(honcho) for stone in entry.get("tombstones", [])]
    marks = {stone[0] for stone in stones}
    assert {id_mark(message.id), id_mark(fact.id)} <= marks
    assert all(stone[2:] == [0, 0, False, ""] for stone in stones)
    guesses = {PHRASE.mark, text_mark(message), text_mark(fact)}
    [remote] = [one.id for one in honcho.peer("owner").conclusions.list() if one.content == again.text]
    guesses |= {spared_mark(PHRASE.mark, name) for name in (again.id, remote)}
    assert not guesses & marks


def test_a_machine_with_the_same_key_needs_no_further_step(honcho, machine):
    forget_elsewhere(machine)
    assert any("sealed" in entry for entry in journal(honcho))
    (desk := machine()).poll()
    assert desk.holds() == [BEES]


def test_a_phrase_that_an_older_release_left_in_the_open_is_sealed(honcho, machine):
    speaker = machine(mirror=False)
    speaker.say(PIN, BEES)
    speaker.poll()
    at = messages_of(speaker)[-1].at
    of_id = [id_mark("m_other"), at, 0, 0, False, ""]
    entry = json.dumps({"tombstones": [of_id, [PHRASE.mark, at, PHRASE.hint, PHRASE.length, False, ""]]})
    honcho.session(JOURNAL).add_messages([honcho.peer(SCRIBE).message("", metadata={"entry": entry})])
    speaker.poll()
    assert speaker.holds() == [BEES]
    assert PHRASE.mark not in json.dumps(journal(honcho))
    assert journal(honcho)[0]["tombstones"] == [of_id]
    (late := machine()).poll()
    assert late.holds() == [BEES]


def test_a_changed_key_opens_what_the_earlier_ones_sealed(server, machine):
    laptop = forget_elsewhere(machine, api_key="first")
    for key in ("second", "third"):
        laptop.configure(api_key=key)
        settle(laptop)
        (late := machine(api_key=key)).poll()
        assert late.holds() == [BEES]
    assert json.dumps(server.workspace().logs[JOURNAL]).count("earlier_keys") == 2


@pytest.mark.parametrize("mirror", [False, True], ids=["asking", "mirror"])
def test_a_machine_with_another_key_closes_and_says_how_to_open(server, machine, cli, mirror):
    laptop = forget_elsewhere(machine, api_key="laptop")
    desk = machine(api_key="desk", mirror=mirror)
    with pytest.raises(HonchoError, match="journal_secret"):
        desk.poll()
    assert desk.holds() == []
    assert "4821" not in desk.block("What opens the gate?")
    assert "4821" not in json.dumps(desk.tool("search", query="gate opens"))
    for command in ("status", "doctor"):
        assert "config set journal_secret" in " ".join(cli(command, "--home", desk.home).out.split())
    desk.say("The hive is blue.")
    desk.admin.flush()
    assert "The hive is blue." in server.texts()

    for one in (laptop, desk):
        one.configure(journal_secret="a long shared secret")
    settle(laptop, desk)
    assert "journal_secret" not in cli("status", "--home", desk.home).out
    assert "swarmed" in desk.block("Have the bees swarmed?")
    assert "4821" not in desk.block("What opens the gate?")


def test_the_key_of_a_machine_that_is_gone_is_needed_only_once(server, machine):
    forget_elsewhere(machine, api_key="old")
    desk = machine(api_key="new", journal_secret="old")
    desk.poll()
    desk.configure(journal_secret=None)
    desk.poll()
    (late := machine(api_key="new")).poll()
    assert desk.holds() == late.holds() == [BEES]


def test_a_machine_that_has_lost_its_secret_does_not_give_the_key_to_everybody(server, machine):
    laptop = forget_elsewhere(machine, journal_secret="a long shared secret")
    laptop.configure(journal_secret=None)
    settle(laptop)
    with pytest.raises(HonchoError, match="journal_secret"):
        machine().poll()


def test_the_secret_is_kept_only_in_the_settings(server, machine):
    laptop = forget_elsewhere(machine, journal_secret="a long shared secret")
    assert len(files_holding(laptop.folder, "a long shared secret")) == 1
