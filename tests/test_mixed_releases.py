"""Release 0.1.0 and today's code on one home at once: a command is upgraded before its host, and hosts share a home."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from support.released import BO, COMMIT, CY, ILKA, in_group, released_host, todays_host, unpack_release

PEOPLE = {"ilka": ILKA, "bo": BO, "cy": CY, "group": in_group("444")}
# Who speaks, who may read it, and what they say to the first host and to the second.
MESSAGES = [
    (ILKA, {"ilka"}, "My kayak is orange", "The greenhouse leaks"),
    (ILKA, {"ilka"}, "Locker word marzipan", "Key under the gnome"),
    (BO, {"bo"}, "I play the cello", "Recital in Ghent"),
    (CY, {"cy"}, "My ferret bites", "Windmills creak"),
    (in_group("222"), {"bo", "group"}, "Picnic by the weir", "Bring lemonade"),
]
CONCLUSIONS = [
    (ILKA, {"ilka"}, "Bakes sourdough", "Grows tomatoes"),
    (in_group("222"), {"bo", "group"}, "Organises raffles", "Drinks rooibos"),
]
CARDS = [(ILKA, {"ilka"}, "Works as a glazier"), (BO, {"bo"}, "Teaches astronomy")]
TO_BOTH = "Swallows are nesting"
READERS = {text: readers for _, readers, *texts in MESSAGES + CONCLUSIONS + CARDS for text in texts}
READERS[TO_BOTH] = {"ilka"}


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return unpack_release(tmp_path_factory.mktemp("release")) or pytest.skip(f"needs git and the commit {COMMIT}")


@pytest.fixture(params=["old first", "new first"])
def start(request, release, configure):
    """Starts the next host, which runs until the test ends."""
    hosts = [released_host(release), todays_host()][:: 1 if request.param == "old first" else -1]
    with ExitStack() as running:
        yield lambda: running.enter_context(hosts.pop(0))


@pytest.fixture(params=["archive alone", "with Honcho"])
def fake(request):
    return request.getfixturevalue("server") if request.param == "with Honcho" else None


def chat(host, side, rows):
    for origin, _, *texts in rows:
        host("remember", origin, texts[side])


def use_tools(host, side):
    for origin, _, *texts in CONCLUSIONS:
        host("tool", origin, "honcho_conclude", {"conclusion": texts[side]})
    origin, _, line = CARDS[side]
    host("tool", origin, "honcho_profile", {"card": [line]})


def readers(host):
    """Who is given each text, of all that was ever said, when they ask for it."""
    found = {}
    for name, origin in PEOPLE.items():
        for text in READERS:
            if text in host("recall", origin, f"Tell me again: {text}"):
                found.setdefault(text, set()).add(name)
    return found


def stored(host):
    return Counter(record["text"] for record in host("command", "export"))


def held(fake):
    workspace = fake.workspace()
    lines = [line for card in workspace.cards.values() for line in card]
    return Counter(workspace.texts() + [one["content"] for one in workspace.conclusions] + lines)


def at_once(hosts, work):
    with ThreadPoolExecutor() as threads:
        list(threads.map(work, hosts, (0, 1)))


def check(hosts, expected):
    """Both hosts have each expected text once, and give it to its readers alone."""
    for host in hosts:
        assert stored(host) == Counter(list(expected))
        assert readers(host) == expected


def test_nothing_is_lost_doubled_revived_or_shown_to_the_wrong_person(fake, start, tmp_path):
    first = start()
    chat(first, 0, MESSAGES[:1])
    hosts = first, second = first, start()

    def talk(host, side):
        chat(host, side, MESSAGES[1 - side :])
        host("remember", ILKA, TO_BOTH, "the-same-turn")
        use_tools(host, side)
        host("flush")

    at_once(hosts, talk)
    check(hosts, READERS)
    if fake:
        assert held(fake) == Counter(list(READERS))

    # Each forgets what the other has stored and recalled, while that one runs.
    first("command", "export", "--output", str(tmp_path / "earlier.jsonl"))
    ids = {record["text"]: record["id"] for record in first("command", "export")}
    first("command", "forget", "--id", ids["Key under the gnome"], "--yes")
    first("command", "forget", "--text", "tomatoes", "--yes")
    first("tool", in_group("222"), "honcho_conclude", {"delete_id": ids["Drinks rooibos"]})
    second("command", "forget", "--text", "marzipan", "--yes")
    second("command", "forget", "--id", ids["Bakes sourdough"], "--yes")
    second("command", "forget", "--peer", "telegram:333", "--yes")
    hidden = {"Key under the gnome", "Locker word marzipan"}  # Honcho cannot delete one message.
    deleted = {"Grows tomatoes", "Drinks rooibos", "Bakes sourdough", "My ferret bites", "Windmills creak"}
    left = {text: READERS[text] for text in READERS.keys() - hidden - deleted}
    check(hosts, left)

    for host in hosts:
        host("command", "import", str(tmp_path / "earlier.jsonl"))
        if fake:
            host("command", "import", "--from-honcho")
            host("command", "resync")
    at_once(hosts, lambda host, _side: host("flush"))
    for host in hosts:
        assert stored(host) == Counter(list(left))
        assert host("command", "status")["pending"] == 0
        assert host("notices") == []
    if fake:
        assert held(fake) == Counter([*left, *hidden])


def test_each_delivers_and_erases_what_the_other_has_queued(server, start):
    server.fail(503)
    first = start()
    chat(first, 0, MESSAGES)
    hosts = first, second = first, start()
    chat(second, 1, MESSAGES)
    first("command", "forget", "--text", "gnome", "--yes")
    second("command", "forget", "--text", "marzipan", "--yes")
    assert held(server) == Counter()

    server.heal()
    at_once(hosts, lambda host, _side: host("flush"))
    said = Counter(text for _, _, *texts in MESSAGES for text in texts)
    assert held(server) == said - Counter(["Key under the gnome", "Locker word marzipan"])
