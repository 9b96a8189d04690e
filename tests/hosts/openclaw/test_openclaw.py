"""The plugin and its child. Those that need only Node always run."""

import io
import json
import socket
import subprocess
from contextlib import closing

import pytest

from memory_honcho.hosts.openclaw.adapter import OpenClawAdapter, new_exchange, own_words, serve
from memory_honcho.hosts.openclaw.origins import Routing, origin_of
from memory_honcho.hosts.shared.staging import LIB
from memory_honcho.model.people import identify
from memory_honcho.settings.definitions import Settings
from memory_honcho.tool_schemas import TOOLS
from support import other_hosts
from support.helpers import archived, eventually
from support.other_hosts import OPENCLAW_BIN, hook_context, needs_openclaw, plugin_host, run_openclaw
from support.platforms import needs_node
from support.stand_in_model import StandInModel
from support.stand_in_telegram import StandInTelegram

FACT, QUESTION = "My greyhound is called Biscuit.", "What is my greyhound called?"
BOT = {"channels": {"telegram": {}}}
ISOLATED = BOT | {"session": {"dmScope": "per-channel-peer"}}
GROUPS_IN_MAIN = BOT | {"bindings": [{"session": {"groupScope": "main"}}]}
TEAM = {"gateway": {"auth": {"mode": "trusted-proxy"}}}
ONE_USER = {"unknown_senders": "owner"}


def telegram(sender, key="main", chat=None, session="s1"):
    return hook_context(session, key, channel="telegram", senderId=sender, chatId=chat or sender)


def webchat(key, **more):
    return hook_context(key=key, **{"channel": "webchat", "chatId": f"agent:main:{key}"} | more)


def message(role, *content, **more):
    return {"role": role, "content": list(content)} | more


def request(context, text, config=ISOLATED):
    messages = [message("user", text), message("assistant", "Noted.")]
    return {"context": context, "config": config, "prompt": text, "turn": text, "messages": messages}


@pytest.fixture
def adapter(paths, configure):
    with closing(OpenClawAdapter(paths)) as adapter:
        yield adapter


@pytest.mark.parametrize(
    ("context", "config", "settings", "audience"),
    [
        (hook_context(), {}, {}, "operator"),
        (hook_context(), {"channels": {"defaults": {}, "irc": {"enabled": False}}}, {}, "operator"),
        (hook_context(), ISOLATED, {}, "operator"),
        (hook_context(), BOT, {}, "shared"),
        (hook_context(key="home"), BOT | {"session": {"mainKey": "home"}}, {}, "shared"),
        (hook_context(key="notes"), BOT, {}, "operator"),
        (hook_context(), BOT, ONE_USER, "operator"),
        (hook_context(), BOT, {"private_conversations": ["openclaw:main"]}, "operator"),
        (hook_context(), GROUPS_IN_MAIN, ONE_USER, "shared"),
        (hook_context(sessionKey="global"), BOT | {"session": {"scope": "global"}}, ONE_USER, "shared"),
        (webchat("main", senderId="cli"), {}, {}, "operator"),
        (webchat("dashboard:1"), BOT, {}, "operator"),
        (webchat("dashboard:1"), TEAM, {}, "shared"),
        (webchat("main", senderId="gateway-client"), {}, {}, "shared"),
        (webchat("openai-user:bob", chatId="webchat"), {}, ONE_USER, "shared"),
        (telegram("1", "telegram:direct:1"), ISOLATED, {}, "private"),
        (telegram("1", "telegram:work:direct:1"), ISOLATED, {"peers": {"telegram:1": "owner"}}, "operator"),
        (telegram("1"), BOT, {"peers": {"telegram:1": "owner"}}, "shared"),
        (telegram("1"), BOT, {"private_conversations": ["telegram:1"]}, "private"),
        (telegram("1"), BOT, ONE_USER, "operator"),
        (telegram("1", chat="-100"), GROUPS_IN_MAIN, ONE_USER, "shared"),
        (telegram(None, chat="1"), BOT, ONE_USER, "shared"),
        (telegram("1", "telegram:group:-100", "-100"), BOT, ONE_USER, "shared"),
        (telegram("1", "telegram:channel:direct", "direct"), BOT, {}, "shared"),
        (telegram(None, "telegram:direct:1", "1"), ISOLATED, {}, None),
        (webchat("telegram:direct:1", senderId="cli"), ISOLATED, {}, None),
        (hook_context(key="telegram:group:-100"), BOT, {}, None),
        (hook_context(trigger="heartbeat"), {}, {"machine_recall": True}, None),
        (hook_context(key="cron:7", trigger="cron"), {}, {}, None),
        (hook_context(key="cron:7", trigger="cron"), {}, {"machine_recall": True}, "private"),
        (hook_context(key="hook:7", trigger="cron"), {}, {"machine_recall": True}, None),
        (hook_context(key="subagent:7"), {}, {}, None),
        (webchat("dashboard:incognito-7"), {}, {}, None),
        (hook_context(inputProvenance={"kind": "inter_session"}), {}, {}, None),
        (hook_context(sessionKey=None), {}, {}, None),
        ({}, {}, {}, None),
    ],
)
def test_only_a_proven_one_to_one_chat_is_private(context, config, settings, audience):
    settings = Settings(**settings)
    person = identify(origin_of(context, Routing(config, settings)), settings)
    assert (person and ("operator" if person.operator else person.audience)) == audience


@pytest.mark.parametrize(
    "text",
    [
        '[Fri 2026-12-25 13:01 UTC] Conversation info: ⟦openclaw:ctx⟧\n```json\n{"a":\n\n1}\n```\n\nmine\n\ntoo',
        'Sender (untrusted metadata):\n```json\n{"id":"1"}\n```\n\nmine\n\ntoo',
        "Chat history: ⟦openclaw:ctx⟧\n#1 Bo: theirs\n#2 Cy: theirs\n\nmine\n\ntoo",
        "mine\n\ntoo\n\nContext: ⟦openclaw:ctx⟧\ntopic\n\nmore",
        "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nx\n\ny\n<<<END_OPENCLAW_INTERNAL_CONTEXT>>>\nmine\n\ntoo",
        "Delivery: to send a message, use the `message` tool.\nSystem: [2026-12-25 13:01] Exec done\n\nmine\n\ntoo",
        "[Chat messages since your last reply]\nBo: theirs\n\n[Current message - respond to this]\nmine\n\ntoo",
    ],
)
def test_the_hosts_preamble_is_not_the_users(text):
    assert own_words(text) == "mine\n\ntoo"


def test_only_the_new_turn_is_picked_out():
    messages = [
        message("user", "again"),
        message("assistant", "old"),
        message("user", "unanswered"),
        message("user", "again", {"type": "image"}, timestamp=5_000),
        message("assistant", "Looking.", stopReason="toolUse"),
        message("user", "steered in"),
        message("assistant", "[[reply_to_current]] Found.", stopReason="stop"),
    ]
    said = new_exchange(messages, "again", private=False)
    assert (said.user, said.assistant, said.asked_at) == (["again", {"type": "image"}], "Looking.\n\nFound.", 5)
    assert new_exchange(messages, "again", private=True).user[-1] == "steered in"
    assert new_exchange([messages[0], message("assistant", "NO_REPLY")], "", private=True).assistant == ""
    assert not new_exchange([messages[0], message("assistant", "Half", stopReason="aborted")], "", private=True)
    assert not new_exchange(messages[:3], "unanswered", private=True)


def test_in_a_main_session_that_others_share_everybody_is_stored_and_nobody_reads_another(adapter):
    def turns(session):
        return hook_context(session), telegram("1", session=session), telegram("2", session=session)

    adapter.store(request(hook_context("alone", "notes"), "My greyhound is a secret.", BOT))
    names = ("Biscuit", "Pepper", "Mango")
    for context, name in zip(turns("before"), names, strict=True):
        adapter.store(request(context, f"My greyhound is called {name}.", BOT))
    for context, name in zip(turns("after"), names, strict=True):
        shown = adapter.recall(request(context, QUESTION, BOT))["result"]["appendSystemContext"]
        assert [word for word in (*names, "secret") if word in shown] == [name]


def test_settings_take_effect(adapter, configure):
    adapter.store(request(hook_context("old"), FACT))
    asked = request(hook_context("new"), QUESTION)
    configure(recall_placement="user", show_recall=True)
    reply = adapter.recall(asked)
    assert FACT in reply["result"]["prependContext"]
    assert FACT not in reply["result"]["appendSystemContext"]
    assert "Recalled" in reply["notices"][0]
    configure(recall_mode="tools")
    assert FACT not in json.dumps(adapter.recall(asked))


@pytest.mark.parametrize(("ai_peer", "peers"), [("agent-main", ["agent-main", "agent-ops"]), ("hal", ["hal", "hal"])])
def test_each_agent_is_a_peer_where_the_assistant_is_named_after_one(ai_peer, peers, adapter, configure):
    configure(ai_peer=ai_peer)
    for agent in ("main", "ops"):
        adapter.store(request(hook_context(agent, agentId=agent), f"Hello, {agent}."))
    records = adapter.memory._wiring.archive.inventory.records()
    assert [record.peer for record in records if record.role == "assistant"] == peers


def test_the_child_outlives_a_bad_request(adapter, bugs):
    lines = [
        "half a li",
        '{"id": 1, "method": "store"}',
        json.dumps({"id": 2, "method": "store"} | request(hook_context(), FACT)),
    ]
    replies = io.BytesIO()
    serve(adapter, map(str.encode, lines), replies)
    assert [json.loads(line).get("id") for line in replies.getvalue().splitlines()] == [None, 1, 2]
    assert archived(adapter.memory) == [FACT, "Noted."]
    assert len(bugs) == 2
    bugs.clear()


@needs_node
def test_the_plugin_survives_whatever_its_child_does(tmp_path):
    command = ["node", other_hosts.HERE / "openclaw_child.mjs", LIB / "hosts/openclaw/plugin/child.js", tmp_path]
    cases = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout)
    warnings = {name: case.pop("warnings") for name, case in cases.items()}
    assert cases == {
        "restarts": {"lost": None, "replaced": True},
        "resends": {"stored": "a b"},
        "poisoned": {"stored": "b"},
        "hangs": {"late": None, "stored": "a"},
        "missing": {"answers": [None, None], "stored": "a"},
        "aborted": {"answer": None, "othersGoOn": True},
    }
    stopped, back = warnings["missing"]
    assert "ENOENT" in stopped
    assert "running again" in back
    assert any("a turn was lost" in line for line in warnings["poisoned"])


@pytest.mark.parametrize(("flags", "private"), [([], True), (["--ambient-channels"], False)])
def test_channels_from_the_gateways_variables_make_the_main_session_shared(cli, state, memory, flags, private):
    assert cli("install", "--host", "openclaw", "--program", other_hosts.stand_in_openclaw(state), "--yes").code == 0
    memory.admin.note(FACT)
    with plugin_host(state, {}, *flags) as host:
        assert (FACT in json.dumps(host.ask(ctx=hook_context(), say=QUESTION))) == private


@needs_openclaw
def test_a_real_gateway_with_ambient_channels(cli, state, memory):
    with StandInModel() as model, StandInTelegram() as bot:
        config = other_hosts.openclaw_gateway_config(state, model, bot)
        del config["channels"], config["session"]
        (state / "openclaw.json").write_text(json.dumps(config))
        assert cli("install", "--host", "openclaw", "--program", OPENCLAW_BIN, "--yes").code == 0
        log = state / "openclaw.log"
        command = [OPENCLAW_BIN, "gateway", "run", "--ambient-channels"]
        with subprocess.Popen(command, env=other_hosts.openclaw_environment(state)) as gateway:
            try:
                eventually(lambda: log.exists() and "gateway ready" in log.read_text(), 200)
                run_openclaw(state, "agent", "--agent", "main", "--message", "Hello")
                eventually(lambda: archived(memory), 60)
            finally:
                gateway.terminate()
    assert {record.audience for record in memory.admin.messages()} == {"shared"}


def test_the_installed_plugin_serves_whole_turns(cli, state, memory, configure):
    configure(show_recall=True)
    assert cli("install", "--host", "openclaw", "--program", other_hosts.stand_in_openclaw(state), "--yes").code == 0
    search = {"tool": "honcho_search", "args": {"query": "greyhound"}}
    with plugin_host(state, ISOLATED) as host:
        assert host.ask(ctx=hook_context("old"), say=FACT, reply="Noted 🐕", repeat=2)["tools"] == list(TOOLS)
        host.ask(ctx=hook_context("old"), say="A failed turn.", reply="Half", success=False)

        turn = host.ask(ctx=hook_context("new"), say=QUESTION, **search)
        assert FACT in turn["context"]["appendSystemContext"].partition("<memory-context>")[2]
        assert turn["answer"]["items"][0]["text"] == FACT
        assert "Recalled" in turn["warnings"][0]

        beat = host.ask(ctx=hook_context("new", trigger="heartbeat"), say=QUESTION, reply="Beat.", **search)
        mismatch = host.ask(ctx=hook_context("new"), say="Hello.", requester="222", **search)
        stranger = host.ask(ctx=telegram("222", "telegram:direct:222", session="dm"), say=QUESTION, **search)
        assert "closed" in beat["answer"]["error"]
        assert "closed" in mismatch["answer"]["error"]
        assert "Biscuit" not in json.dumps([beat, stranger])
    assert archived(memory) == [FACT, "Noted 🐕"]


@needs_openclaw
def test_real_turns_in_the_terminal_and_on_a_channel(cli, state, memory, configure):
    configure(peers={"telegram:111": "owner"})
    search = 'CALL honcho_search {"query": "greyhound"}'
    with StandInModel() as model, StandInTelegram() as bot, socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
        free.close()
        anybody = {"dmPolicy": "open", "allowFrom": ["*"], "groupPolicy": "open", "streaming": {"mode": "off"}}
        channel = {"botToken": "42:none", "apiRoot": bot.url, "groups": {"*": {"requireMention": False}}} | anybody
        config = other_hosts.openclaw_config(
            state,
            model,
            gateway={"mode": "local", "bind": "loopback", "port": port, "auth": {"mode": "token", "token": "none"}},
            session=ISOLATED["session"],
            channels={"telegram": channel},
            plugins={"allow": ["telegram"]},
        )
        (state / "openclaw.json").write_text(f"// Mine.\n{json.dumps(config, indent=2)}\n")
        assert cli("install", "--host", "openclaw", "--program", OPENCLAW_BIN, "--yes").code == 0
        run_openclaw(state, "agent", "--local", "--agent", "main", "--message", FACT)
        assert "# Honcho Memory" in model.was_sent("system")[0]
        assert set(TOOLS) <= set(model.tools)
        assert archived(memory) == [FACT, "Noted."]

        with subprocess.Popen([OPENCLAW_BIN, "gateway", "run"], env=other_hosts.openclaw_environment(state)) as gateway:
            try:
                assert bot.say(111, f"{QUESTION} {search}") == "Noted."
                assert FACT in model.was_sent("system")[0]
                assert FACT in model.was_sent("tool")[0]
                for sender, group in ((222, None), (111, -100)):
                    bot.say(sender, search, group)
                    assert json.loads(model.was_sent("tool")[0])["items"] == []
                    assert "Biscuit" not in json.dumps(model.requests[-1])
                eventually(lambda: len(archived(memory)) == 8)
            finally:
                gateway.terminate()
    said = [record for record in memory._wiring.archive.inventory.records() if record.role == "user"]
    assert [(one.text, one.peer == "owner", one.audience) for one in said[1:]] == [
        (f"{QUESTION} {search}", True, "private"),
        (search, False, "private"),
        (search, True, "shared"),
    ]
    assert cli("doctor", "--host", "openclaw").code == 0
    assert cli("uninstall", "--host", "openclaw").code == 0
    assert "memory-honcho" not in (state / "openclaw.json").read_text()
    run_openclaw(state, "config", "validate")
