import json
import sqlite3
import sys
from contextlib import closing

import pytest

from memory_honcho import Origin
from memory_honcho.cli import wizard
from memory_honcho.cli.app import COMMANDS
from memory_honcho.store import schema
from support.helpers import OPERATOR, archived, direct, tell

FACT = "My kayak is orange"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_home_core_and_host(cli, command):
    outcome = cli(command, "--help")
    assert outcome.code == 0
    assert all(option in outcome.out for option in ("--home", "--core", "--host"))


@pytest.mark.parametrize(
    "arguments",
    [
        ("remember",),
        ("status", "--nope"),
        ("recall",),
        ("status", "--core", "../x"),
        ("search", "x", "--since", "soon"),
    ],
)
def test_a_mistake_in_the_arguments_is_exit_code_1(cli, arguments):
    outcome = cli(*arguments)
    assert (outcome.code, "Error" in outcome.err) == (1, True)


def test_the_home_is_the_option_then_our_variable_then_demiurges(cli, monkeypatch, tmp_path):
    def data(*arguments):
        return cli("status", "--json", *arguments).json["data"]

    monkeypatch.setenv("DEMIURGE_HOME", str(tmp_path / "theirs"))
    assert data("--home", tmp_path / "given", "--core", "gardener") == str(tmp_path / "given/memory/honcho/gardener")
    assert data() == str(tmp_path / "home/memory/honcho/assistant")
    monkeypatch.delenv("MEMORY_HONCHO_HOME")
    assert data() == str(tmp_path / "theirs/memory/honcho/assistant")


class TestDemo:
    def test_it_is_offline_whatever_is_configured(self, cli, server, monkeypatch, paths):
        monkeypatch.setenv("HONCHO_BASE_URL", server.url)
        assert "- Their daughter Mia is allergic to peanuts" in cli("demo").out
        assert (server.requests, paths.archive.exists()) == ([], False)

    def test_with_honcho_it_uses_a_workspace_of_its_own(self, cli, server):
        assert cli("demo", "--honcho").code == 0
        [workspace] = server.workspaces.values()
        assert workspace.id.startswith("memory-honcho-demo-")
        assert "peanuts" in workspace.texts()[0]

    def test_with_honcho_it_needs_a_server(self, cli):
        assert "needs a server" in cli("demo", "--honcho").err

    def test_on_a_terminal_it_takes_the_users_lines(self, cli, monkeypatch):
        monkeypatch.setattr("memory_honcho.cli.demo.on_terminal", lambda: True)
        assert f"user: {FACT}" in cli("demo", stdin=f"{FACT}\nWhat colour is my kayak?\n").out


class TestConfig:
    def test_set_and_unset_keep_the_users_comments(self, cli, paths, configure):
        paths.settings.write_bytes(b"\xef\xbb\xbf# Mine\r\nRecall_Mode: tools\r\nworkspace: orchard  # the old one\r\n")
        for arguments in (
            ("set", "recall_mode", "context"),
            ("set", "context_tokens=900"),
            ("set", "peer_name", "no"),
            ("unset", "capture"),
        ):
            assert cli("config", *arguments).code == 0
        settings = cli("config", "--json").json["settings"]
        assert [settings[name]["value"] for name in ("recall_mode", "context_tokens", "peer_name")] == [
            "context",
            900,
            "no",
        ]
        assert all(kept in paths.settings.read_text() for kept in ("# Mine", "# the old one", "version: 1"))
        cli("config", "unset", "workspace")
        assert cli("config", "show", "workspace", "--json").json["settings"] == {
            "workspace": {"value": "demiurge", "source": "default"}
        }

    @pytest.mark.parametrize("start", ["", "# only a comment", "{}"])
    def test_set_works_on_a_file_with_no_settings(self, cli, paths, configure, start):
        paths.settings.write_text(start)
        assert (
            cli("config", "set", "noise_patterns", "[ping, /^tick/]").out
            == "noise_patterns is ping, /^tick/ (settings.yaml).\n"
        )

    def test_secrets_are_masked_everywhere(self, cli, server):
        shown = [
            cli("config", "set", "api_key", stdin="hunter2\n"),
            cli("config", "set", "headers.X-Proxy", "swordfish"),
        ]
        shown += [cli(command, *as_json) for command in ("config", "status", "doctor") for as_json in ((), ("--json",))]
        assert {outcome.code for outcome in shown} == {0}
        assert not any(secret in outcome.out + outcome.err for outcome in shown for secret in ("hunter2", "swordfish"))
        assert server.requests[-1].headers["Authorization"] == "Bearer hunter2"

    @pytest.mark.parametrize(
        ("arguments", "cause"),
        [
            (("baseUrl", "x"), "Did you mean base_url?"),
            (("context_tokens", "-"), "context_tokens"),
            (("ai_peer", "owner"), "the same peer"),
            (("capture.x", "1"), "no entries"),
        ],
    )
    def test_a_bad_value_is_not_saved(self, cli, paths, configure, arguments, cause):
        before = paths.settings.read_bytes()
        outcome = cli("config", "set", *arguments)
        assert (outcome.code, cause in outcome.err, paths.settings.read_bytes()) == (1, True, before)

    def test_a_file_that_cannot_be_read_is_not_overwritten(self, cli, paths, configure):
        paths.settings.write_text("api_key: 'hunter2")
        assert cli("config", "set", "capture", "false").code == cli("config").code == cli("flush").code == 1
        assert paths.settings.read_text() == "api_key: 'hunter2"

    def test_a_stray_key_can_be_unset(self, cli, configure):
        configure(baseUrl="x")
        assert (cli("config").code, cli("config", "unset", "baseUrl").code, cli("config").code) == (1, 0, 0)

    def test_a_variable_that_takes_precedence_is_named(self, cli, monkeypatch):
        monkeypatch.setenv("MEMORY_HONCHO_CAPTURE", "false")
        assert "MEMORY_HONCHO_CAPTURE takes precedence" in cli("config", "set", "capture", "true").err

    @pytest.mark.parametrize("command", [("disconnect",), ("config", "unset", "base_url")])
    def test_disconnecting_ends_the_queueing(self, cli, still, server, command):
        tell(still, "one")
        assert "keeps 1 write" in cli(*command).out
        tell(still, "two")
        assert (still.admin.pending(), still.notices(OPERATOR), cli("flush").code, server.requests) == (1, [], 0, [])


class TestRecall:
    def test_a_question_a_line_gives_a_json_line_each(self, cli, memory):
        tell(memory, FACT)
        lines = cli("recall", "-", stdin="\ufeffmy kayak?\r\n\r\nthanks\r\n").out.splitlines()
        assert [FACT in json.loads(line)["text"] for line in lines] == [True, False, False]

    def test_explain_shows_source_score_and_words(self, cli, memory):
        tell(memory, FACT)
        assert cli("recall", "my kayak?", "--explain").out.splitlines()[-1].split()[1:4] == [
            "archive",
            "message",
            "kayak",
        ]

    def test_an_outage_does_not_look_like_nothing_known(self, cli, server):
        server.stop()
        assert "Cannot connect" in cli("recall", "my kayak?").err
        assert "Cannot connect" in cli("search", "kayak", "--json").json["degraded"]


class TestBrowsing:
    def test_the_operator_searches_everybody_or_one_peer(self, cli, memory):
        tell(memory, FACT)
        tell(memory, "My kayak is green", origin=direct("17"))
        assert len(cli("search", "kayak", "--json").json["items"]) == 2
        for narrowed in (("--peer", "telegram:17"), ("--conversation", "telegram:dm:17")):
            assert [item["text"] for item in cli("search", "kayak", "--json", *narrowed).json["items"]] == [
                "My kayak is green"
            ]

    def test_show(self, cli, still, server):
        still.remember(OPERATOR, FACT, "Nice")
        still.run_tool(OPERATOR, "honcho_profile", {"card": ["Name: Ilka"]})
        saved = still.run_tool(OPERATOR, "honcho_conclude", {"conclusion": "Paddles"})
        derived = server.workspace().conclude("owner", "Likes orange")
        block = still.recall(Origin("now"), "my kayak?").text
        still.close()
        cli("recall", "Do I like orange?")

        def shown(subject, column):
            assert cli("show", subject).code == 0
            return [row[column] for row in cli("show", subject, "--json").json[subject]]

        assert (shown("peers", "peer"), shown("peers", "messages")) == (["owner"], [2])
        assert shown("conversations", "conversation") == ["demiurge"]
        assert shown("messages", "text") == [FACT, "Nice"]
        assert shown("cards", "card") == [["Name: Ilka"]]
        assert shown("conclusions", "id") == [derived["id"], saved["id"]]
        assert cli("show", "recall", "--json").json["text"] == block

    @pytest.mark.parametrize(
        "command", [("search", "kayak"), ("show", "messages"), ("recall", "my kayak"), ("forget", "--text", "kayak")]
    )
    def test_stored_text_is_never_markup_or_an_escape_code(self, cli, memory, command):
        tell(memory, "kayak [bold]x[/red] :smile: \x1b]0;title\x07 \x9b2J \u202e")
        out = cli(*command).out
        assert "[bold]x[/red] :smile:" in out
        assert not set(out) & set("\x1b\x07\x9b\u202e")

    def test_status_makes_no_request_and_names_an_outage(self, cli, still, server):
        tell(still, FACT)
        server.fail(401)
        assert cli("flush").code == 3
        before = len(server.requests)
        status = cli("status", "--json").json
        assert (status["pending"], status["archive"]["messages"]) == (1, 1)
        assert "refused the key" in status["honcho"]["outage"]
        assert "refused the key" in cli("status").out
        assert len(server.requests) == before


class TestDoctor:
    @staticmethod
    def checks(cli, *arguments):
        outcome = cli("doctor", "--json", *arguments)
        return outcome.code, {check["name"]: check for check in reversed(outcome.json["checks"])}

    def test_no_honcho_and_no_host_is_healthy(self, cli, memory, configure):
        tell(memory, FACT)
        configure(capture=False)
        code, checks = self.checks(cli)
        assert (code, [checks[name]["state"] for name in ("host", "honcho", "capture")]) == (
            0,
            ["skipped", "ok", "note"],
        )
        assert "found 1 item" in checks["recall"]["detail"]

    def test_it_reports_on_honcho_and_asks_no_model(self, cli, still, server):
        server.derives = True
        still.remember(OPERATOR, FACT, "")
        still.flush()
        code, checks = self.checks(cli)
        assert (code, "owner about owner: 1" in checks["conclusions"]["detail"]) == (0, True)
        assert "dates from" in checks["summary"]["detail"]
        assert not server.named("chat")

    def test_a_refused_key_is_exit_code_3(self, cli, server):
        server.key = "right"
        code, checks = self.checks(cli)
        assert (code, "refused the key" in checks["honcho"]["detail"]) == (3, True)

    def test_conflicting_links_are_exit_code_1(self, cli, configure):
        configure(peers={"email:A@x.org": "ann", "email:a@x.org": "bob"})
        code, checks = self.checks(cli)
        assert (code, checks["sender links"]["state"]) == (1, "failed")

    def test_a_damaged_archive_is_exit_code_2_and_is_never_replaced(self, cli, paths, configure):
        paths.archive.write_bytes(b"not a database" * 100)
        assert [cli(*command).code for command in (["doctor"], ["status"], ["recall", "x"], ["search", "x"])] == [2] * 4
        assert paths.archive.read_bytes() == b"not a database" * 100

    def test_a_broken_index_is_found_and_rebuilt(self, cli, memory, paths):
        tell(memory, FACT)
        with closing(sqlite3.connect(paths.archive)) as db, db:
            db.execute("INSERT INTO words (words) VALUES ('delete-all')")
        assert self.checks(cli)[0] == 2
        assert self.checks(cli, "--reindex")[0] == 0
        assert FACT in cli("recall", "my kayak?").out


class TestMigrations:
    def test_an_older_archive_is_upgraded_whole_and_a_failed_step_leaves_no_trace(self, open_memory, monkeypatch, cli):
        tell(open_memory(), FACT)
        step = "ALTER TABLE records ADD COLUMN mood TEXT"
        monkeypatch.setitem(schema.MIGRATIONS, "0002_mood", (step, "NOT SQL"))
        assert cli("status").code == 2
        monkeypatch.setitem(schema.MIGRATIONS, "0002_mood", (step,))
        memory = open_memory()
        assert (archived(memory), memory._wiring.archive.inventory.schema()) == ([FACT], "0002_mood")

    def test_a_newer_archive_is_refused_untouched(self, memory, paths, cli):
        tell(memory, FACT)
        memory.close()
        with closing(sqlite3.connect(paths.archive)) as db, db:
            db.execute("INSERT INTO migrations VALUES ('9999_future', '')")
        before = paths.archive.read_bytes()
        outcome = cli("status")
        assert (outcome.code, "newer memory_honcho" in outcome.err, paths.archive.read_bytes()) == (2, True, before)


class TestInstall:
    @pytest.mark.parametrize(
        ("arguments", "cause"),
        [
            (("--option", "recall_mode=sometimes"), "recall_mode"),
            (("--option", "recal_mode=tools"), "Did you mean recall_mode?"),
            (("--option", "recall_mode"), "name=value"),
            (("--option", "ai_peer=owner"), "the same peer"),
            (("--demiurge", "nowhere"), "Demiurge was not found"),
            (("--demiurge", sys.executable), "Demiurge was not found"),
        ],
    )
    def test_bad_input_stops_it_before_any_change(self, cli, paths, arguments, cause):
        outcome = cli("install", "--yes", *arguments)
        assert (outcome.code, cause in outcome.err, paths.home.exists()) == (1, True, False)

    @staticmethod
    def answer(monkeypatch, *answers):
        asked, answers = [], list(answers)

        def prompt(question, default=None, hide_input=False, **_):
            asked.append((question, hide_input))
            return answers.pop(0) or default

        monkeypatch.setattr("typer.prompt", prompt)
        monkeypatch.setattr(wizard, "confirm", lambda question: False)
        return asked

    def test_the_wizard_checks_the_key_for_real_and_links_the_users_sender(
        self, paths, server, configure, monkeypatch, capsys
    ):
        configure(base_url=None)
        server.key = "right"
        asked = self.answer(monkeypatch, "3", server.url, "wrong", "self-hosted", server.url, "right", "Ilka", "111")
        answers = wizard.ask(paths, {}, ["telegram"])
        assert answers == {
            "base_url": server.url,
            "api_key": "right",
            "peer_name": "Ilka",
            "peers": {"telegram:111": "Ilka"},
        }
        assert "refused the key" in capsys.readouterr().out
        assert all(hidden == ("key" in question) for question, hidden in asked)

    def test_the_wizards_defaults_are_embedded(self, paths, monkeypatch):
        self.answer(monkeypatch, "", "")
        assert wizard.ask(paths, {}, []) == {"peer_name": "owner"}


def test_doctor_does_not_vouch_for_a_host_that_it_has_not_checked(cli):
    assert "no host was checked" in cli("doctor").out
