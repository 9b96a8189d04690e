import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_honcho.errors import InputError
from memory_honcho.hosts.openclaw.installer import ChildRuntime
from memory_honcho.hosts.openclaw.predecessor import carried_settings
from memory_honcho.hosts.shared import json5
from memory_honcho.hosts.shared.installation import ConfigEdit
from memory_honcho.hosts.shared.json5 import Json5Config
from memory_honcho.settings.paths import Paths
from memory_honcho.settings.sources import load
from support import other_hosts

CONFIG = """\
// Mine.
{
  tools: { profile: 'coding' },
  channels: { telegram: { botToken: "${TOKEN}" } },
  plugins: { // see https://example.com
    allow: [
      "telegram", /* needed */
    ],
    slots: { memory: "memory-lancedb" },
  },
}
"""
CHANGES = [
    ConfigEdit(path=("plugins", "slots", "memory"), value="ours"),
    ConfigEdit(path=("plugins", "entries", "ours", "enabled"), value=True),
    ConfigEdit(path=("plugins", "entries", "ours", "hooks", "access"), value=True),
    ConfigEdit(path=("tools", "alsoAllow"), value="ours", listed=True),
]


@pytest.fixture
def predecessor(state):
    def write(old, peers=None, **more):
        plugins = {"slots": {"memory": "openclaw-honcho"}, "entries": {"openclaw-honcho": {"config": old}}}
        (state / "openclaw.json").write_text(json.dumps({"plugins": plugins} | more))
        if peers:
            state.with_name("openclaw-peers.json").write_text(json.dumps(peers))
        return Json5Config(state / "openclaw.json")

    return write


def test_install_upgrade_doctor_and_uninstall(install, cli, state, monkeypatch):
    monkeypatch.delenv("MEMORY_HONCHO_HOME")
    path = state / "openclaw.json"
    path.write_text(CONFIG)
    assert "read every conversation" in install(stdin="y\n").err
    config = Json5Config(path)
    assert config.get("plugins") == {
        "allow": ["telegram", "memory-honcho"],
        "slots": {"memory": "memory-honcho"},
        "entries": {
            "memory-honcho": {
                "enabled": True,
                "hooks": {"allowConversationAccess": True},
                "llm": {"allowAgentIdOverride": True},
            },
            "memory-core": {"enabled": False},
        },
    }
    assert config.get("tools", "alsoAllow") == ["memory-honcho"]

    assert cli("install", "--host", "openclaw", "--option", "enable_tools=false").code == 0
    assert path.read_bytes().decode() == config.text()
    assert "honcho_search" not in (state / "extensions" / "memory-honcho" / "installed.js").read_text()
    cli("config", "unset", "enable_tools", "--host", "openclaw")
    checks = {check["name"]: check["state"] for check in cli("doctor", "--host", "openclaw", "--json").json["checks"]}
    assert [name for name, outcome in checks.items() if outcome == "failed"] == ["tools"]
    assert (checks["child"], checks["main session"]) == ("ok", "note")

    assert cli("uninstall", "--host", "openclaw").code == 0
    assert path.read_text() == CONFIG
    assert list((state / "extensions").iterdir()) == []
    assert Paths.find().settings.exists()


def test_uninstall_works_without_its_record(install, cli, state):
    install("--yes")
    shutil.rmtree(state / "memory-honcho")
    assert cli("uninstall", "--host", "openclaw").code == 0
    assert json.loads((state / "openclaw.json").read_text()) == {}


@pytest.mark.parametrize(
    ("config", "answer", "cause"),
    [
        ("{}", "n\n", "Nothing has changed"),
        ("{\n token: 'sk-secret' oops }", "", "line 2"),
        ("{plugins: {enabled: false}}", "", "plugins.enabled"),
        ("{plugins: {$include: './plugins.json5'}}", "", "$include"),
        ("{plugins: {slots: []}}", "", "plugins.slots is not a mapping"),
    ],
)
def test_a_refusal_changes_nothing(config, answer, cause, install, state):
    (state / "openclaw.json").write_text(config)
    outcome = install(stdin=answer)
    assert outcome.code == 1
    assert cause in outcome.err
    assert "sk-secret" not in outcome.err
    assert (state / "openclaw.json").read_text() == config
    assert not (state / "extensions").exists()


def test_a_missing_or_old_host_is_named(cli, state):
    assert "not found" in cli("install", "--host", "openclaw", "--program", state / "nowhere").err
    assert (
        "2026.9.6"
        in cli("install", "--host", "openclaw", "--program", other_hosts.stand_in_openclaw(state, "0.0.1")).err
    )


def test_a_new_environment_gets_all_that_the_child_imports(state):
    create, add, _stage = ChildRuntime(state).steps(semantic=False)
    assert "Create" in create.description
    assert all(name in add.description for name in ("filelock", "honcho-ai", "httpx", "pydantic", "pyyaml"))
    assert add.consent == "required"


def test_the_earlier_plugins_workspace_peers_and_settings_are_kept(install, predecessor, state, paths):
    (state / ".env").write_text('export KEY="from-dotenv"\nHONCHO_BASE_URL=http://localhost:8000 # ours\n')
    predecessor(
        {"apiKey": "${KEY}", "noisePatterns": ["/^ping/i"], "disableDefaultNoisePatterns": True, "timeoutMs": 9000},
        {"defaultUnknownPolicy": "per-sender", "peers": {"111": "owner", "222": "bob", "333": "owner"}},
        channels={"telegram": {"allowFrom": [111]}, "irc": {}},
        agents={"entries": {"ops": {}, "Home": {"default": True}}},
    )
    assert "from-dotenv" not in install("--yes", "--option", "timeout_seconds=4", "--option", "peers={irc:222: cy}").out
    kept = load(paths).settings
    assert (kept.workspace, kept.peer_name, kept.ai_peer) == ("openclaw", "owner", "agent-home")
    assert (kept.api_key.get_secret_value(), kept.base_url) == ("from-dotenv", "http://localhost:8000")
    assert (kept.noise_patterns, kept.default_noise, kept.timeout_seconds) == (("/^ping/i",), False, 4)
    assert kept.peers == {"telegram:111": "owner", "telegram:222": "bob", "irc:222": "cy"}
    assert kept.unknown_senders == "per-sender"


def test_a_home_keeps_its_own_server_and_merging_senders_is_asked_apart(install, predecessor, configure, paths):
    configure(base_url="http://localhost:9000", workspace="shared")
    predecessor({"apiKey": "for-the-cloud", "workspaceId": "old"}, {"peers": {}})
    assert "take every sender for you" in install(stdin="y\nn\ny\n").err
    kept = load(paths).settings
    assert (kept.api_key, kept.workspace, kept.unknown_senders) == (None, "shared", "per-sender")


@pytest.mark.parametrize(
    ("old", "peers", "cause"),
    [
        ({"apiKey": "key", "baseUrl": "${NO_SUCH_ADDRESS}"}, None, "NO_SUCH_ADDRESS"),
        ({"apiKey": {"source": "file"}}, None, "not text"),
        ({"workspaceIdByAgent": {"main": "a"}}, None, "several workspaces"),
        ({"noisePatterns": ["/(/"]}, None, "noise_patterns"),
        ({}, {"peers": []}, "not a map"),
    ],
)
def test_what_cannot_be_carried_over_is_never_guessed(old, peers, cause, predecessor, state):
    with pytest.raises(InputError, match=cause):
        carried_settings(predecessor(old, peers), state)


@pytest.mark.parametrize(
    "text",
    [
        "{}\n",
        '{"tools":{"alsoAllow":[]},"plugins":{"slots":{"memory":null}}}',
        '{\r\n  "tools": {\r\n    "alsoAllow": [\r\n      "x"\r\n    ]\r\n  }\r\n}\r\n',
        "\ufeff{ // nothing yet\n}",
        "{/* a\n*/ plugins: {entries: {ours: {enabled: false /* off */, }}}}",
    ],
)
def test_any_config_is_restored(text, state):
    config = Json5Config(state / "absent.json")
    config.parse(text)
    changes = config.apply(CHANGES, [])
    assert all(map(config.holds, CHANGES))
    config.revert(changes)
    assert config.text() == text


def test_a_config_that_the_host_has_rewritten_stays_plain_json(state):
    config = Json5Config(state / "absent.json")
    changes = config.apply(CHANGES, [])
    config.parse(json.dumps({"meta": 1} | config.data | {"tools": {"alsoAllow": ["theirs", "ours"]}}, indent=2))
    config.revert(changes)
    assert json.loads(config.text()) == {"meta": 1, "tools": {"alsoAllow": ["theirs"]}}


def test_json5s_own_forms_are_read():
    text = r"""{$a: 'it\'s', b: [0x1F, +1, .5, -Infinity,], "c": "\x41\u00e9\q // kept"} // end"""
    assert json5.parse(text).value == {"$a": "it's", "b": [31, 1, 0.5, float("-inf")], "c": "Aéq // kept"}


@pytest.mark.parametrize("text", ["{", "{a", "{a:", "[1", "{a 1}", "{a:1,a:2}", "{a:'b}", "{} {}", "/* open", "[,]"])
def test_broken_json5_is_refused(text):
    with pytest.raises(InputError, match="line 1"):
        json5.parse(text)


@settings(max_examples=40)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    ),
    st.booleans(),
)
def test_json_is_read_as_json(value, ascii_only):
    assert json5.parse(json.dumps(value, ensure_ascii=ascii_only)).value == value
