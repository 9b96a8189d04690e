import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_honcho.cleaning import MAX_MESSAGE_CHARS, clean, clean_message
from memory_honcho.settings.definitions import Settings
from support.helpers import OPERATOR, archived, files_holding

DEFAULTS = Settings()
BLOCK = "<memory-context>\nIlka keeps bees\n</memory-context>"


def kept(content, **settings):
    return clean_message(content, Settings(**settings), from_user=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Sure. {BLOCK}Start at nine.", "Sure. Start at nine."),
        (f"Plan my Saturday\n\n{BLOCK}", "Plan my Saturday"),
        (f"a {BLOCK} b {BLOCK} c", "a b c"),
        ("a < MEMORY-Context >bees< / memory-CONTEXT\n> b", "a b"),
        (f"a <memory-context>wasps {BLOCK} hornets</memory-context> b", "a b"),
        (f"The <memory-context> tag opens it. {BLOCK} Done.", "The <memory-context> tag opens it. Done."),
        ("a <memory-\0context>bees</memory-context> b", "a b"),
        (BLOCK, ""),
    ],
)
def test_whole_blocks_go(text, expected):
    assert kept(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "I wrap notes in a `<memory-context>` tag. Your train is at six.",
        "Why does my parser choke on `</memory-context>`? It worked on Monday.",
        "Open with `<memory-context>` and close with `</memory-context>`, please.",
        "</memory-context> comes before <memory-context> here",
        "my locker password is too short",
        "The secret: always use cold butter.",
        "I forgot my password: can you help me reset it?",
        "Each token: a word or part of one",
        "A bearer of bad news needs authorization: ask first.",
        "token = get_token(request)\npassword = os.environ['DB_PASSWORD']",
        "def login(user: str, password: str, token: str | None = None) -> None:",
        "connect(password=password, api_key=settings.api_key, token=None, max_tokens=4096)",
        "if password == other: return",
        "export API_KEY=$API_KEY; curl -H 'Authorization: Bearer ${TOKEN}'",
        'api_key: "<your key>"',
        "PWD=/home/ilka/garden",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 and 123e4567-e89b-12d3-a456-426614174000",
        "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
        "the task-force-on-long-running-migrations-2026 uses sk-learn-style-estimators-everywhere",
        "https://example.com:8443/a?b=c@d and git@example.com:garden/plan.git",
        "-----BEGIN PUBLIC KEY-----\nMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE\n-----END PUBLIC KEY-----",
        "我的密码忘了，怎么办？\n    indented\ttext",
        "I saw HEARTBEAT_OK in the log",
    ],
)
def test_ordinary_text_is_untouched(text):
    assert kept(text) == text


@pytest.mark.parametrize(
    "credential",
    [
        '"access_token": "fake-0000-not-real"',
        '\\"access_token\\": \\"fake-0000-not-real\\"',
        "password=hunter2",
        "password=swordfish",
        "Password: hunter2",
        "DB_PASSWORD = 'correct horse battery'",
        "AWS_SECRET_ACCESS_KEY=fake0000notREAL/abc+def",
        "client_secret: fake-0000-not-real",
        "apiKey: 'fake-0000-not-real'",
        "X-Api-Key: fake0000notreal",
        "--password hunter2",
        "--api-key=fake-0000-not-real",
        "Authorization: Bearer fake.0000.not-real",
        "Authorization: Basic ZmFrZTpub3RyZWFs",
        "sk-" + "ant-api03-Fake0000NotRealFake0000NotReal",
        "ghp_" + "Fake0000NotReal" * 2 + "abcdef",
        "xoxb-" + "0000000000-fake-not-real",
        "AKIA" + "FAKE0000NOTREAL0",
        "AIza" + "Fake0000NotReal" * 2 + "abcde",
        "eyJ" + "hbGciOiJub25lIn0.eyJzdWIiOiJmYWtlIn0.ZmFrZQ",
        "123456789:AA" + "Fake0000NotReal" * 2 + "abc",
        "-----BEGIN RSA " + "PRIVATE KEY-----\nZmFrZQ==\nProc-Type: 4\n-----END RSA PRIVATE KEY-----",
        "-----BEGIN " + "PRIVATE KEY-----\nZmFrZWZha2VmYWtlZmFrZQ\nZmFrZWZha2VmYWtlZmFrZQ",
    ],
)
def test_a_credential_goes_with_its_name(credential):
    assert kept(f"Use {credential} for the kiln") == "Use [credential] for the kiln"
    assert credential in kept(f"Use {credential} for the kiln", redact_secrets=False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgres://ilka:hunter2@db/garden", "postgres://[credential]@db/garden"),
        ("redis://:p@ss@db/0", "redis://[credential]@db/0"),
        ("https://example.com/?token=fake0000&page=2", "https://example.com/?[credential]&page=2"),
        ("user: ilka\npassword: swordfish\nport: 5", "user: ilka\n[credential]\nport: 5"),
        ("我的password=hunter2，别忘了", "我的[credential]，别忘了"),
        ("my token api_key=fake0000", "my token [credential]"),
    ],
)
def test_what_surrounds_a_credential_stays(text, expected):
    assert kept(text) == expected


@pytest.mark.parametrize(
    "unit",
    [
        "<memory-context>",
        "</memory-context>",
        "< ",
        "password=",
        "token ",
        "a-",
        "sk-",
        "://a:",
        'secret="',
        "eyJ",
        "bearer ",
        "-----BEGIN PRIVATE KEY-----",
        "data:a/b;base64,",
    ],
)
def test_the_longest_hostile_message_is_cleaned(unit):
    """With a pattern that backtracks, this would run for hours."""
    text = unit * ((MAX_MESSAGE_CHARS // 5) // len(unit)) + "\n\nThe end."
    assert kept(f"The start. {text}").startswith("The start.")


@given(st.text(st.sampled_from(list('ab <>/`=:"\n\0\ud800')) | st.characters(), max_size=60))
def test_cleaned_text_can_always_be_written(text):
    cleaned = clean(text, DEFAULTS)
    assert cleaned.encode().decode() == cleaned.strip()
    assert "\0" not in cleaned


def test_text_merged_by_the_host_goes():
    merged = "Any news?\n\n[SYSTEM: Pending background task events merged into this user turn]\n\nTask 7 done"
    assert kept(merged) == "Any news?"


@pytest.mark.parametrize(
    ("text", "settings", "is_noise"),
    [
        ("HEARTBEAT_OK", {}, True),
        ("  Queued messages from Ilka: hello", {}, True),
        ("HEARTBEAT_OK", {"default_noise": False}, False),
        ("[cron] tick", {"noise_patterns": ["[cron]"]}, True),
        ("a [cron] tick", {"noise_patterns": ["[cron]"]}, False),
        ("a PING 12", {"noise_patterns": [r"/ping \d+/i"]}, True),
        ("a PING 12", {"noise_patterns": [r"/ping \d+/"]}, False),
        ("/status now", {"noise_patterns": ["/status"]}, True),
    ],
)
def test_noise(text, settings, is_noise):
    assert kept(text, **settings) == ("" if is_noise else text)


def test_the_rest_of_a_noisy_turn_is_kept(memory):
    memory.remember(OPERATOR, "Is the kiln cool?", "HEARTBEAT_OK")
    assert archived(memory) == ["Is the kiln cool?"]


def test_an_attachment_becomes_a_marker():
    inline = "data:image/png;base64," + "iVBORw0KGgo" * 20
    parts = [{"type": "text", "text": "Is this fern healthy?"}, {"type": "image_url", "image_url": {"url": inline}}]
    assert kept(parts) == "Is this fern healthy?\n[image]"
    assert kept(f"Look: {inline}") == "Look: [image]"


def test_a_message_past_the_limit_is_refused_with_a_notice(memory):
    memory.remember(OPERATOR, "x" * (MAX_MESSAGE_CHARS + 1), "That is long.")
    assert archived(memory) == ["That is long."]
    assert memory.notices(OPERATOR) == ["Memory: A message of more than 1,000,000 characters was not stored."]
    assert memory._wiring.health.read().counters == {"too_long": 1}


def test_a_credential_reaches_no_file_and_no_request(memory, server, paths):
    message = 'My kiln takes "access_token": "fake-0000-not-real" today'
    memory.recall(OPERATOR, message)
    memory.remember(OPERATOR, message, message)
    for tool, arguments in [("search", "query"), ("reasoning", "query"), ("conclude", "conclusion")]:
        memory.run_tool(OPERATOR, f"honcho_{tool}", {arguments: message})
    memory.run_tool(OPERATOR, "honcho_profile", {"card": [message]})
    memory.flush()
    assert server.texts() == ["My kiln takes [credential] today"] * 2
    assert not any(request.holds("fake-0000") for request in server.requests)
    assert not files_holding(paths.home, "fake-0000")


def test_capture_off_stores_no_turn_but_still_saves_and_recalls_a_fact(memory, server, configure):
    configure(capture=False)
    memory.remember(OPERATOR, "My kayak is orange", "Nice")
    memory.run_tool(OPERATOR, "honcho_conclude", {"conclusion": "Ilka keeps bees"})
    assert "Ilka keeps bees" in memory.recall(OPERATOR, "What about my bees?").text
    memory.close()
    assert (archived(memory), server.texts(), memory.admin.pending()) == ([], [], 0)
