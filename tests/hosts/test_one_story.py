"""What every host and framework owes its user, in the real program. It is judged by what a stand-in model is sent."""

import pytest

from support import other_hosts
from support.coding_agents import texts
from support.helpers import archived, eventually, files_holding
from support.story_hosts import CASES

RULE, OLD, NEW = "Always answer in haiku", "Lives in Lyon", "Lives in Tromsdalen"


@pytest.fixture(params=CASES)
def host(request, paths, configure, cli, tmp_path, monkeypatch):
    name, driver = request.param
    other_hosts.isolate(tmp_path, monkeypatch)
    with driver.Model() as model:
        yield driver(name, model, paths.home, tmp_path, cli)


def conclude(**arguments):
    return "honcho_conclude", arguments


def test_a_rule_and_a_fact_a_restart_a_correction_a_stranger_and_an_erasure(host, paths, memory):
    def turn(say, text, *calls):
        """Returns what the model was sent at first, and with the result of its first call."""
        host.model.calls, earlier = list(calls), len(host.model.requests)
        say(text)
        assert host.model.calls == []
        asked = [request for request in host.model.requests[earlier:] if request.get("tools")]
        return ["\n".join(texts(request | {"tools": None})) for request in (asked[0], asked[-len(calls)])]

    def wait_until_stored(text):
        eventually(lambda: text in archived(memory), other_hosts.PATIENCE)

    first = f"{RULE}. I live in Lyon."
    given, _ = turn(host.say, first, conclude(conclusion=RULE, kind="instruction"), conclude(conclusion=OLD))
    assert given.count("# Honcho Memory") == 1
    wait_until_stored(first)

    second = "I have moved, and now I live in Tromsdalen."
    given, _ = turn(host.say, second, conclude(conclusion=NEW, replaces=[OLD]))
    assert f"- {RULE}" in given.partition("## Standing requests")[2].partition("\n## ")[0]
    assert f"- {OLD}" in given
    wait_until_stored(second)
    last_lines = [text.splitlines()[-1] for text in archived(memory)]  # Some hosts' replies keep earlier remarks.
    assert last_lines == [first, "Noted.", second, "Noted."]

    search = "honcho_search", {"query": "live"}
    if host.say_as_stranger:
        _, found = turn(host.say_as_stranger, "Where do I live, and how should you answer?", search)
        assert '"items"' in found
        assert [word for word in ("haiku", "Lyon", "Tromsdalen") if word in found] == []

    given, found = turn(host.say, "Forget where I live.", search, conclude(forget_ids=[NEW]))
    assert f"- {NEW}" in given
    assert f"- {OLD}" not in given
    assert found.count(NEW) > given.count(NEW)

    _, found = turn(host.say, "Where do I live?", search)
    assert f"- {RULE}" in found
    assert "Tromsdalen" not in found
    assert f"- {OLD}" not in found
    eventually(lambda: not files_holding(paths.data, "Tromsdalen"), other_hosts.PATIENCE)
