"""Pasted secrets are not stored, and what only looks like one is. Every value here is invented."""

import json
import os
from dataclasses import replace

import pytest

from memory_honcho import Origin
from memory_honcho.base.text import fingerprint
from memory_honcho.cleaning import clean
from memory_honcho.settings.definitions import Settings
from support.helpers import OPERATOR, archived, direct, files_holding
from support.hook_session import Session

RANDOM = "q7Zp2Lx9" + "Vb4Nc8Rt1Ky6Wm3H"
HEX = "9f2c4e7a1b8d3f60" + "5a7c9e1b3d5f7a90"
AWS = "wJ4lr9Utn/K7MD3NG" + "+bPxRf1CYq8Zp2Lx9Vb4Nc8"
FORMS = [
    ("DB_PASS={}", "swordfish"),
    ("SECRET_KEY_BASE={}", HEX),
    ('os.environ["OPENAI_API_KEY"]="{}"', "fake-0000"),
    ("DB_PASSWORD={}", "ab&x"),
    ("export DB_PASSWORD_PROD={} && make", "a;b,c(9"),
    ("PGPASSWORD={} psql -h db", "swordfish"),
    ("STRIPE_KEY={}", RANDOM),
    ("ENV API_TOKEN {}", "fake0000"),
    ("Access key ID,Secret access key\nAKIA" + "FAKE0000NOTREAL0,{}", AWS),
    ("name,password,role\nilka,{},admin", "swordfish"),
    ("| Host | Password |\n| --- | --- |\n| db | `{}` |", "hunter2"),
    ("curl -u a:{} https://example.com", "b0b"),
    ("curl -s https://example.com \\\n  --user 'ilka:{}'", "two words"),
    ("mysql -u root -p{} garden", "hunter2"),
    ("sshpass -p '{}' ssh kiln", "hunter2"),
    ("docker login -u ilka -p {}", "hunter2"),
    ("redis-cli -h db -a {} ping", "hunter2"),
    ("echo {} | sudo -S ls", "hunter2"),
    ("aws configure set aws_secret_access_key {}", AWS),
    ("CREATE USER ilka WITH PASSWORD '{}';", "swordfish"),
    ("CREATE USER ilka IDENTIFIED BY '{}';", "swordfish"),
    ("define('DB_PASSWORD', '{}');", "swordfish"),
    ('os.getenv("JWT_SECRET", "{}")', "fake0000"),
    ('const apiKey: string = "{}";', "fake0000"),
    ('source.setPassword("{}");', "swordfish"),
    ('requests.get(url, auth=("ilka", "{}"))', "swordfish"),
    ("<password>{}</password>", "swordfish"),
    ('<add key="ApiKey" value="{}" />', "fake0000"),
    ("- name: DB_PASSWORD\n  value: {}", "hunter2"),
    ("spring.datasource.password={}", "swordfish"),
    ("Server=db;User Id=sa;Password={};Encrypt=true", "hun;ter2"),
    ("machine example.com login ilka password {}", "swordfish"),
    ("https://example.com/a?sv=2024&sig={}&b=1", RANDOM),
    ("Cookie: theme=dark; sessionid={}", HEX),
    ("ilka:{}@tcp(db:3306)/garden", "hunter2"),
    ("my locker password is {}", "swordfish"),
    ("The password for the guest wifi is {}, by the way.", "Blue-Heron-42"),
    ('I changed my password to "{}" today', "correct horse battery"),
    ("Log in as ilka with password {} please", "hunter2"),
    ("**Password:** {}", "hunter2"),
    ("My card's PIN is {}.", "4821"),
    ("the door code is {}", "7731#"),
    ("Here is my API key: {}", HEX),
    ("Mein Passwort ist {}", "Sommer2031"),
    ("我的密码是{}，别忘了", "hunter2"),
    ("пароль от почты: {}", "hunter2"),
    ("seed phrase: {}", " ".join(["apple", "river", "stone"] * 4)),
    ("Sign in as ilka@example.com, then {} at the prompt", "Gl4ze!Pots"),
    ("keytool -storepass {}", "hunter2"),
    ("It gave me {}.", "ya29." + RANDOM),
    ("try {}", "shpat_" + HEX),
]


@pytest.mark.parametrize(("form", "value"), FORMS)
def test_a_pasted_secret_is_not_stored(memory, form, value):
    memory.remember(OPERATOR, f"For the kiln:\n{form.format(value)}\nThanks", "")
    (stored,) = archived(memory)
    after = form.split("{}")[1]
    assert value[:6] not in stored
    assert f"{value[-2:]}{after}\n" not in stored
    assert "[credential]" in stored
    assert stored.startswith("For the kiln:\n")
    assert stored.endswith("\nThanks")


@pytest.mark.parametrize(
    "text",
    [
        "My password is wrong, and the new password is too short. The password is stored in the vault.",
        "The password is case-sensitive. The password is 12 characters. The password is required.",
        "I need a password to log in. The key is to practise. The secret is butter. The token is expired.",
        "We hash each password with argon2id, and the token is base64-encoded.",
        "PASSWORD_MIN_LENGTH=12\nTOKEN_URL=https://example.com/token\nDB_PASSWORD_FILE=/run/secrets/db",
        f"cache_key={HEX} request_id={HEX} public_key={RANDOM} password_hash={HEX}",
        "LED_PIN=13, pass: 12, fail: 0, first_pass=done, key=lambda row: row[0]",
        'fields = ["password", "email"]; labels = {"password": "Enter your password"}',
        "docker run -u 1000:1000 -p 8080:80 kiln; mkdir -p out; mysql -u root -p garden",
        "curl -u $USER:$TOKEN https://example.com; postgres://ilka:${PASSWORD}@db",
        "OPENAI_API_KEY=your-key-here\nTOKEN=xxxxxxxx\npassword: ${{ secrets.DB }}",
        "const token = accessToken;\nself.password = new_password\npassword: z.string().min(8)",
        "$password = $_GET['p']; arn:aws:secretsmanager:eu-west-1:000000000000:secret:kiln-a1B2c3",
        "Use the --password flag, or --password-stdin.",
        "The commit for the password reset is 9fceb02.",
    ],
)
def test_talk_about_secrets_stays(text):
    assert clean(text, Settings()) == text


@pytest.mark.parametrize(
    "unit",
    [
        "key=",
        "1" * 60 + "a ",
        "hvs.",
        "key=(",
        'pass="\\',
        "pin is ",
        "password of a ",
        "curl ",
        "mysql ",
        "a,pw\n",
        '",',
        "echo a|",
        "pw:“",
        "A",
    ],
)
def test_a_hostile_message_is_cleaned(unit):
    """With a pattern that reads the rest of the text again and again, this would run for hours."""
    assert clean(f"Start -p AKIA password=a-a-1 {unit * (60_000 // len(unit))}", Settings()).startswith("Start")


def test_a_value_is_redacted_in_the_rest_of_its_message():
    text = "Is p@ss-w0rd good? I set DB_PASS=p@ss-w0rd, or p%40ss-w0rd in a URL, not w0rd."
    assert clean(text, Settings()) == "Is [credential] good? I set [credential], or [credential] in a URL, not w0rd."


def test_a_default_password_does_not_take_its_word_with_it():
    assert clean("POSTGRES_PASSWORD=postgres starts postgres", Settings()) == "[credential] starts postgres"


TURNS = [
    ("Deploy with DB_PASS=hunter2", "I logged in using `hunter2`, and it worked."),
    ("Use hunter2 for the database", "I wrote DB_PASS=hunter2 to .env"),
]


@pytest.mark.parametrize(("prompt", "reply"), TURNS)
@pytest.mark.parametrize("form", ["native", "claude"])
def test_an_import_redacts_a_value_in_its_whole_chat(memory, cli, tmp_path, form, prompt, reply):
    said = [("user", prompt), ("assistant", reply), ("user", "Try hunter2 again")]
    chats = {"old": said, "other": [("user", "Who is hunter2 in the film?")]}
    items = [{"conversation": name, "role": role, "text": text} for name in chats for role, text in chats[name]]
    if form == "claude":
        items = [{"uuid": name, "chat_messages": []} for name in chats]
        for item in items:
            for role, text in chats[item["uuid"]]:
                item["chat_messages"].append({"uuid": text, "sender": role.replace("user", "human"), "text": text})
    (tmp_path / "chats.json").write_text(json.dumps(items))
    cli("import", str(tmp_path / "chats.json"), "--yes")
    assert len(archived(memory)) == 4
    assert [text for text in archived(memory) if "hunter2" in text] == ["Who is hunter2 in the film?"]


@pytest.mark.parametrize(("prompt", "reply"), TURNS)
@pytest.mark.parametrize("origin", [Origin("s1"), direct(7)])
def test_a_value_is_redacted_for_the_rest_of_its_chat_only(memory, paths, origin, prompt, reply):
    memory.remember(origin, prompt, reply)
    memory.remember(origin, "Try hunter2 again", "")
    memory.remember(replace(origin, session="another"), "Who is hunter2 in the film?", "")
    assert ["hunter2" in text for text in archived(memory)] == [False, False, False, True]
    assert bool(digests_in(paths)) == (origin == Origin("s1"))  # Nobody else's are written.


def test_a_tool_call_does_not_carry_the_turns_secret(memory, server, paths):
    origin = Origin("s1")
    memory.recall(origin, "The kiln's login needs DB_PASS=hunter2")
    memory.run_tool(origin, "honcho_conclude", {"conclusion": "The kiln's login needs hunter2"})
    memory.run_tool(origin, "honcho_search", {"query": "kiln hunter2"})
    memory.flush()
    assert files_holding(paths.home, "login needs [credential]")
    assert not files_holding(paths.home, "hunter2")
    assert not any(request.holds("hunter2") for request in server.requests)


@pytest.fixture(params=["claude-code", "codex"])
def session(request, cli, tmp_path, configure):
    return Session(cli, request.param, tmp_path / "pottery")


def digests_in(paths):
    return list(paths.data.glob("redacted/*"))


def test_under_hooks_a_secret_is_never_on_disk(session, memory, paths):
    session.prompt("The kiln's login needs DB_PASS=hunter2")
    assert "error" not in session.conclude(conclusion="The kiln's login needs hunter2")
    assert digests_in(paths)
    for reply in ("I used hunter2.", "I used hunter2.", "Another hook kept me going, with hunter2."):
        assert not files_holding(paths.home, "hunter2")
        session.stop(reply)
    assert archived(memory)[1:] == ["I used [credential].", "Another hook kept me going, with [credential]."]
    assert not files_holding(paths.home, "hunter2")
    assert not files_holding(paths.home, fingerprint("I used hunter2."))


@pytest.mark.parametrize("ending", ["a month", "forget"])
def test_a_chats_digests_do_not_stay(session, paths, cli, ending):
    session.prompt("My PIN is 4821")
    session.stop("Noted.")
    [file] = digests_in(paths)
    if ending == "forget":
        assert cli("forget", "--peer", "owner", "--yes").code == 0
    else:
        os.utime(file, (1e9, 1e9))
        session.prompt("Hello", turn="t2")
    assert not digests_in(paths)
