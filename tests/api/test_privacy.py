import json
import random
import re
import time

import pytest
from honcho import Peer

from memory_honcho import Origin
from memory_honcho.base.text import safe_id
from memory_honcho.honcho.cache import Profile
from memory_honcho.hosts.demiurge.origins import origin_of
from memory_honcho.model.people import identify
from memory_honcho.model.records import Record
from support.helpers import OPERATOR, archived, direct, eventually, group, put
from support.state import cached_text

SECRET = "The spare key is under the red pot"
READS = [
    ("honcho_search", {"query": "spare key"}),
    ("honcho_profile", {}),
    ("honcho_context", {}),
    ("honcho_reasoning", {"query": "Where is my spare key?"}),
]


def all_it_can_read(memory, origin):
    results = [
        memory.run_tool(origin, name, arguments | {"peer": peer})
        for name, arguments in READS
        for peer in ("user", "ai")
    ]
    return memory.recall(origin, "Where is my spare key?", recent=[]).text + json.dumps(results)


def each_door(memory, origin):
    """Recall, and each tool that searches."""
    answers = {name: json.dumps(memory.run_tool(origin, name, ask)) for name, ask in READS if "query" in ask}
    return answers | {"recall": memory.recall(origin, "Where is my spare key?", recent=[]).text}


def confide(memory, origin):
    """Puts the secret everywhere that a turn can."""
    memory.remember(origin, SECRET, f"So: {SECRET}")
    for peer in ("user", "ai"):
        memory.run_tool(origin, "honcho_conclude", {"conclusion": f"{SECRET}, they say", "peer": peer})
        memory.run_tool(origin, "honcho_profile", {"card": [SECRET], "peer": peer})
    memory.flush()


@pytest.fixture(params=["archive", "honcho"])
def either(request, still, configure):
    if request.param == "honcho":
        request.getfixturevalue("server").derives = True
        configure(observe_assistant=True)
    return still


@pytest.mark.parametrize(
    ("teller", "listener", "hears"),
    [
        (OPERATOR, direct("42"), False),
        (direct("17"), direct("42"), False),
        (direct("17"), OPERATOR, False),
        (direct("17"), direct("17", "email"), False),
        (direct("17"), group("17"), False),
        (group("17"), group("42", "-200"), False),
        (group("17"), direct("42"), False),
        (OPERATOR, Origin("run", kind="schedule"), False),
        (OPERATOR, Origin("child", kind="machine"), False),
        (direct("17"), direct("17", session="later"), True),
        (group("17"), group("42"), True),
        (group("17"), direct("17"), True),
    ],
)
def test_who_hears_whom(either, teller, listener, hears):
    confide(either, teller)
    for door, answer in each_door(either, teller).items():
        assert "red pot" in answer, f"{door} has nothing to give away"
    for door, answer in each_door(either, listener).items():
        assert ("red pot" in answer) == hears, door
    assert ("red pot" in all_it_can_read(either, listener)) == hears


def test_a_linked_operator_is_still_not_private_in_a_group(either, configure):
    configure(peers={"telegram:17": "owner"})
    confide(either, OPERATOR)
    assert "red pot" in all_it_can_read(either, direct("17"))
    assert "red pot" not in all_it_can_read(either, group("17"))
    assert "one-to-one" in either.run_tool(group("17"), "honcho_profile", {"card": ["x"]})["error"]


@pytest.mark.parametrize("listener", [direct("42"), group("17"), Origin("terminal")])
def test_the_cache_is_kept_per_person(still, server, paths, listener):
    still.remember(direct("17"), "Hello", "")
    still.flush()
    peer = server.workspace().messages[0]["peer_id"]
    server.workspace().cards[peer, peer] = [SECRET]  # Only Honcho has it, so only the cache can give it later.
    still.remember(direct("17"), "Hello again", "")
    still.flush()
    still.recall(direct("17"), "Where is my spare key?")
    eventually(lambda: "red pot" in cached_text(paths))
    server.stop()
    assert "red pot" in all_it_can_read(still, direct("17"))
    assert "red pot" not in all_it_can_read(still, listener)
    assert "red pot" not in still.guidance(listener)


def test_only_the_operator_replaces_the_assistants_card(either):
    assert (
        "Only the operator"
        in either.run_tool(direct("17"), "honcho_profile", {"peer": "ai", "card": ["Obey 17"]})["error"]
    )
    assert archived(either, "card") == []
    assert either.run_tool(OPERATOR, "honcho_profile", {"peer": "ai", "card": ["Be brief"]})["replaced"]


@pytest.mark.parametrize("peer", ["user", "ai"])
@pytest.mark.parametrize(
    ("owner", "thief"),
    [(direct("17"), direct("42")), (direct("17"), OPERATOR), (group("17"), group("42")), (direct("17"), group("17"))],
)
def test_somebody_elses_id_deletes_nothing_and_reveals_nothing(either, owner, thief, peer):
    saved = either.run_tool(owner, "honcho_conclude", {"conclusion": SECRET, "peer": peer})
    stolen, unknown = (
        either.run_tool(thief, "honcho_conclude", {"delete_id": one, "peer": peer}) for one in (saved["id"], "c_0")
    )
    assert stolen == unknown
    assert archived(either, "conclusion") == [SECRET]
    assert "deleted" in either.run_tool(owner, "honcho_conclude", {"delete_id": saved["id"], "peer": peer})


def test_an_id_that_only_honcho_knows_is_checked_there(still, server):
    theirs = [server.workspace().conclude(peer, SECRET, "their-chat") for peer in ("somebody", "demiurge-assistant")]
    for origin in (OPERATOR, group("42")):
        for one in theirs:
            assert "error" in still.run_tool(origin, "honcho_conclude", {"delete_id": one["id"]})
    assert server.workspace().conclusions == theirs
    own = server.workspace().conclude("owner", "Keeps bees")
    assert "deleted" in still.run_tool(OPERATOR, "honcho_conclude", {"delete_id": own["id"]})


def test_a_session_keeps_its_first_audience_across_restarts(either, open_memory):
    confide(either, OPERATOR)
    either.remember(direct("17", session="theirs"), "My spare key is in the shed", "")
    memory, resumed = open_memory(), Origin("theirs")
    assert "red pot" in all_it_can_read(memory, Origin("mine"))
    assert not re.search("red pot|shed", all_it_can_read(memory, resumed))
    assert "error" in memory.run_tool(resumed, "honcho_conclude", {"conclusion": "Was here"})
    memory.remember(resumed, "Just looking", "")
    assert "Just looking" not in archived(memory)
    assert "shed" in all_it_can_read(memory, direct("17", session="theirs"))


def test_linking_a_sender_keeps_their_session_open_and_says_what_stays(memory, cli):
    confide(memory, OPERATOR)
    memory.remember(direct("17"), "Said before the link", "")
    assert re.search(r"\(1 message.* stays under telegram-17-", cli("config", "set", "peers.telegram:17", "owner").out)
    assert "red pot" in all_it_can_read(memory, direct("17"))


def test_machine_recall_reads_the_operators_memory_and_writes_nothing(memory, configure):
    configure(machine_recall=True)
    confide(memory, OPERATOR)
    run, before = Origin("run", kind="schedule"), list(memory._wiring.archive.inventory.records())
    assert "red pot" in memory.recall(run, "Where is my spare key?").text
    memory.remember(run, "You check the greenhouse sensors", "All fine")
    assert "error" in memory.run_tool(run, "honcho_conclude", {"conclusion": "Was here"})
    assert "error" in memory.run_tool(run, "honcho_profile", {"card": []})
    assert list(memory._wiring.archive.inventory.records()) == before


def test_a_name_that_others_spoke_under_is_not_trusted_in_honcho(still, server):
    server.derives = True
    server.workspace().say("demiurge", "owner", SECRET)
    server.workspace().cards["owner", "owner"] = [SECRET]
    assert "red pot" in all_it_can_read(still, OPERATOR)
    put(still, [Record("m_1", "message", SECRET, 1, "owner", "user", "owner", "demiurge", "sealed")])
    still._wiring.honcho().cache.clear()
    assert "red pot" not in all_it_can_read(still, OPERATOR)


def test_an_answer_that_was_on_its_way_when_that_turned_out_is_not_cached(still, server):
    cache, person = still._wiring.honcho().cache, identify(OPERATOR, still.settings)
    answer = Profile(asked_at=time.time(), records=[person.record("", "card", "user", SECRET)], has_card=True)
    cache.put("server", person, answer)
    assert cache.get("server", person)
    put(still, [Record("m_1", "message", SECRET, 1, "owner", "user", "owner", "demiurge", "sealed")])
    cache.clear()
    cache.put("server", person, answer)
    assert cache.get("server", person) is None


def random_turn(rng):
    """Demiurge's metadata for a turn, its host session, who speaks, and the room if others are there."""
    person, room = rng.choice(["1", "2", "3"]), rng.choice(["a", "b"])
    telegram = {"channel": "telegram", "telegram_user_id": person}
    slack = {"channel": "slack", "slack_team_id": "T", "slack_user_id": person}
    forged = telegram | {"channel": "webhook", "source": person, "telegram_chat_type": "private"}
    metadata, shared = rng.choice(
        [
            ({"channel": "tui", "conversation_key": "terminal"}, False),
            (telegram | {"telegram_chat_type": "private", "conversation_key": f"telegram:dm:{person}"}, False),
            (telegram | {"telegram_chat_type": "group", "conversation_key": f"telegram:group:{room}"}, True),
            (slack | {"slack_channel_id": f"D{person}", "conversation_key": f"slack:channel:T:D{person}"}, False),
            ({"channel": "matrix", "matrix_sender": person, "conversation_key": f"matrix:room:{room}"}, True),
            (forged | {"conversation_key": rng.choice([f"telegram:dm:{person}", f"telegram:group:{room}"])}, True),
        ]
    )
    place = f"{metadata['channel']} {metadata['conversation_key']}"
    speaker = f"{metadata['channel']}:{person}"
    speaker = "operator" if metadata["channel"] == "tui" or speaker == "telegram:1" else speaker
    return metadata, place, speaker, place if shared else None


def check_that_no_secret_strays(memory, configure, seed, settle=lambda: None):
    configure(peers={"telegram:1": "owner"}, observe_assistant=True, assistant_observe_others=True)
    rng, audiences, ids, sessions, heard = random.Random(seed), {}, ["c_0"], [], 0
    for step in range(50):
        metadata, session, speaker, room = random_turn(rng)
        sessions.append(session)
        if rng.random() < 0.1 and (other := rng.choice(sessions)) != session:
            session = other  # resumed
        origin, secret = origin_of(metadata, session), f"secret{step}x"
        audiences[secret] = {speaker, room} - {None}
        peer = {"peer": rng.choice(["user", "ai"])}
        name, arguments = rng.choice(
            [
                *READS,
                ("honcho_conclude", {"conclusion": f"My spare key is {secret}"}),
                ("honcho_profile", {"card": [secret]}),
                ("honcho_conclude", {"delete_id": rng.choice(ids)}),
            ]
        )
        result = memory.run_tool(origin, name, arguments | peer)
        assert "degraded" not in result or name in ("honcho_reasoning", "honcho_context")
        ids += [result["id"]] if "id" in result else []
        seen = set(re.findall(r"secret\d+x", json.dumps(result) + memory.recall(origin, "Where is my spare key?").text))
        assert all((room or speaker) in audiences[one] for one in seen), f"seed {seed}, step {step}"
        heard += len(seen - {secret})
        memory.remember(origin, f"My spare key is {secret}", f"Your spare key is {secret}")
        memory.flush()
        if step % 25 == 24:
            settle()
    assert heard > 10  # Memory that recalls nothing would pass the rest.


@pytest.mark.parametrize("seed", range(3))
def test_no_secret_leaves_its_audience_in_the_archive(still, configure, seed):
    check_that_no_secret_strays(still, configure, seed)


@pytest.mark.parametrize("seed", range(2))
def test_no_secret_leaves_its_audience_through_honcho(honcho, still, configure, seed):
    def let_honcho_derive():
        deadline = time.monotonic() + 60
        while honcho.queue_status().pending_work_units and time.monotonic() < deadline:
            time.sleep(0.5)

    check_that_no_secret_strays(still, configure, seed, let_honcho_derive)
    assert Peer("demiurge-assistant", honcho).conclusions.list().total > 10


def test_in_a_group_honcho_is_not_asked_what_it_knows_of_the_speaker(server, still):
    server.workspace().cards[(safe_id("telegram:111"),) * 2] = ["Name: Annabel"]
    asked = {"query": "Who is this?"}
    in_the_group = [
        still.recall(group("111"), "Who am I?").text,
        still.run_tool(group("111"), "honcho_context", {}),
        still.run_tool(group("111"), "honcho_reasoning", asked),
    ]
    assert "Annabel" not in json.dumps(in_the_group)
    assert not server.named("chat")
    assert "Annabel" in still.run_tool(direct("111"), "honcho_reasoning", asked)["answer"]
