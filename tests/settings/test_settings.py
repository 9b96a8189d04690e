import pytest

from memory_honcho.errors import HonchoError
from memory_honcho.settings.route import CLOUD, Server
from memory_honcho.settings.sources import load
from support.helpers import OPERATOR, archived, files_holding, spawn


def read(paths, text):
    return load(paths, own=text if isinstance(text, bytes) else text.encode())


def test_each_source_overrides_the_one_below(paths, monkeypatch):
    paths.installed_config.parent.mkdir(parents=True)
    paths.installed_config.write_text("context_tokens: '900'\nworkspace: orchard\nai_peer: bee\napi_key: null\n")
    monkeypatch.setenv("HONCHO_API_KEY", "from-honcho")
    monkeypatch.setenv("MEMORY_HONCHO_AI_PEER", "wasp")
    found = read(paths, "workspace: harbour\nai_peer: moth\n")
    assert (found.settings.context_tokens, found.settings.workspace, found.settings.ai_peer) == (900, "harbour", "wasp")
    assert found.sources == {
        "api_key": "HONCHO_API_KEY",
        "context_tokens": "config.yaml",
        "workspace": "settings.yaml",
        "ai_peer": "MEMORY_HONCHO_AI_PEER",
    }


CLEAN = "recall_mode: tools\ncapture: false\npeer_name: no\npeers:\n  telegram:111: no\n"


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.encode("utf-16"),
        "---\n# mine\nRecall-Mode: Tools\nCAPTURE: Off\npeer_name: 'no'\npeers: {'Telegram:111': no}\nbase_url:\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(paths, saved):
    assert read(paths, saved) == read(paths, CLEAN)
    assert (read(paths, saved).settings.peers, read(paths, saved).problems) == ({"telegram:111": "no"}, ())


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("context_tokens: lots", "context_tokens"),
        ("timeout_seconds: .nan", "timeout_seconds"),
        ("timeout_seconds: nan", "timeout_seconds"),
        ("recall_mode: sometimes", "'hybrid', 'context' or 'tools'"),
        ("recal_mode: tools", "Did you mean recall_mode?"),
        ("noise_patterns: ['/(oops/']", "/(oops/ is not a valid regular expression"),
        ("peers: {'111': owner}", "telegram:111"),
        ("peers: {'telegram:1': demiurge-assistant}", "not the assistant's"),
        ("peers: {'email:A@b.c': ann, 'email:a@b.c': bob}", "email:a@b.c must be linked to one peer"),
        ("peers:\n  telegram:1: ann\n  telegram:1: bob", "line 3 gives telegram:1 a second"),
        ("peer_name: bee\nai_peer: bee", "the same peer"),
        ("base_url: ftp://x", "base_url"),
        ("base_url: http://ilka:hunter2@x", "`headers`"),
        ('api_key: "hunter2\\nmore"', "api_key"),
        ("api_key: 'hunter2\nworkspace: x", "is not valid YAML"),
        ("- hunter2", "expected lines such as"),
        ("peer_name: Zoë".encode("cp1252"), "save it as UTF-8"),
        ("a: " + "[" * 5000, "nested too deeply"),
        ("#" * 1_000_001, "larger than"),
        ("version: 2", "newer memory_honcho"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_setting_is_named_and_no_secret_is_quoted(paths, text, named):
    [problem] = read(paths, text).problems
    assert named in problem
    assert "hunter2" not in problem


def test_the_rest_still_applies_beside_a_bad_value(paths):
    settings = read(paths, "context_tokens: lots\nworkspace: orchard\nnoise_patterns: ['/(/', ping]").settings
    assert (settings.context_tokens, settings.workspace, settings.noise_patterns) == (1200, "orchard", ("ping",))


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ("localhost:8000", "http://localhost:8000"),
        (" HTTP://LocalHost:8000/v3/ ", "http://localhost:8000"),
        ("192.168.1.5:8000/", "http://192.168.1.5:8000"),
        ("[::1]:8000", "http://[::1]:8000"),
        ("honcho.example.com", "https://honcho.example.com"),
        ("https://example.com/honcho/v3", "https://example.com/honcho"),
    ],
)
def test_an_address_as_people_type_it(paths, typed, address):
    assert read(paths, f"base_url: '{typed}'").settings.base_url == address


@pytest.mark.parametrize("ending", ["", "/", "/v3", "/v3/"])
def test_paths_have_v3_once(still, server, configure, ending):
    configure(base_url=server.url + ending)
    still.remember(OPERATOR, "hello", "")
    still.flush()
    assert {request.path.count("/v3") for request in server.requests} == {1}
    assert server.texts() == ["hello"]


def test_which_server_the_settings_name(paths):
    assert Server.of(read(paths, "").settings) is None
    assert Server.of(read(paths, "api_key: k").settings).address == CLOUD
    assert Server.of(read(paths, "base_url: localhost:8000").settings).key == "local"


@pytest.mark.parametrize("line", ["baseUrl: localhost:8000", "server: localhost:8000", "base_url: 'local host'"])
def test_a_mistyped_address_never_falls_back_to_the_cloud(still, paths, line):
    with pytest.raises(HonchoError, match="Nothing goes to Honcho"):
        paths.settings.write_text(f"api_key: k\n{line}")
        still.admin.configuration.route.require()


def test_a_lost_address_is_an_outage_and_not_the_cloud(still, server, configure):
    configure(api_key="k")
    still.remember(OPERATOR, "one", "")
    configure(base_url=None)
    still.remember(OPERATOR, "two", "")
    with pytest.raises(HonchoError, match="base_url is not set here"):
        still.flush()
    configure(base_url=server.url)
    still.flush()
    assert server.texts() == ["one", "two"]


def test_the_key_and_headers_are_sent_and_logged_nowhere(still, server, configure, paths):
    configure(api_key=" hunter2 ", headers={"X-Proxy": "swordfish"})
    server.fail(500, times=1)
    still.remember(OPERATOR, "hello", "")
    with pytest.raises(HonchoError):
        still.flush()
    still.flush()
    sent = {(request.headers["Authorization"], request.headers["X-Proxy"]) for request in server.requests}
    assert sent == {("Bearer hunter2", "swordfish")}
    assert files_holding(paths.home, "hunter2") == files_holding(paths.home, "swordfish") == ["settings.yaml"]


def test_a_broken_setting_fails_no_turn_and_is_told_once(memory, configure):
    configure(context_tokens="lots")
    notices = []
    for text in ("My kayak is orange", "What colour is my kayak?"):
        recall = memory.recall(OPERATOR, text, recent=[])
        memory.remember(OPERATOR, text, "")
        notices += memory.notices(OPERATOR)
    assert "orange" in recall.text
    assert len(archived(memory)) == 2
    assert len(notices) == 1
    assert "context_tokens" in notices[0]


def test_a_change_takes_effect_on_the_next_turn(memory, configure):
    memory.remember(OPERATOR, "My kayak is orange", "")
    assert memory.recall(OPERATOR, "my kayak?")
    configure(recall_mode="tools")
    assert not memory.recall(OPERATOR, "my kayak?")
    memory.remember(OPERATOR, "Still stored", "")
    assert archived(memory)[-1] == "Still stored"


def test_steady_settings_hold_for_their_own_thread_and_only_within(memory, configure):
    with memory.steady_settings() as settings:
        configure(context_tokens=300)
        assert (settings.context_tokens, memory.settings.context_tokens) == (1200, 1200)
        assert spawn(lambda: memory.settings.context_tokens).result(20) == 300
    assert memory.settings.context_tokens == 300
