import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_honcho.base.text import safe_id
from memory_honcho.hosts.demiurge.origins import origin_of
from memory_honcho.model.people import Origin, identify
from memory_honcho.settings.definitions import Settings
from support.helpers import direct
from support.platforms import needs_git


def viewer_of(metadata, **settings):
    return identify(origin_of(metadata, "session"), Settings(**settings))


def test_a_legal_id_is_kept_and_others_stay_readable_and_stable():
    assert safe_id("garden_plan-2") == "garden_plan-2"
    assert safe_id("Garden plan") == "garden-plan-5416c9c1a19ba05a"


def test_a_name_is_the_same_however_its_accents_were_saved():
    assert safe_id("Zoe\u0308") == safe_id("Zo\u00eb") != safe_id("Zoe")


def test_different_names_stay_different():
    names = ["garden plan", "garden.plan", "garden-plan", "κήπος", "λιμάνι", "k" * 179 + "a", "k" * 179 + "b", ""]
    assert len(set(map(safe_id, names))) == len(names)


@given(st.text(max_size=200))
def test_any_name_becomes_a_legal_id(name):
    assert re.fullmatch(r"[A-Za-z0-9_-]{1,100}", safe_id(name))


@pytest.mark.parametrize(
    ("strategy", "session"),
    [("per-directory", "beds"), ("per-repo", "garden"), ("per-session", "session_7"), ("global", "orchard")],
)
def test_session_strategy(tmp_path, strategy, session):
    (tmp_path / "garden" / ".git").mkdir(parents=True)
    origin = Origin("session_7", directory=tmp_path / "garden" / "beds")
    settings = Settings(session_strategy=strategy, workspace="orchard")
    assert identify(origin, settings).conversation == session
    assert identify(direct("111"), settings).conversation == identify(direct("111"), Settings()).conversation


@needs_git
def test_a_worktree_shares_its_repositorys_session(tmp_path):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", "-C", tmp_path / "garden"]
    (tmp_path / "garden").mkdir()
    for command in (["init"], ["commit", "--allow-empty", "-m", "."], ["worktree", "add", "../spring"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    assert (
        identify(Origin(directory=tmp_path / "spring"), Settings(session_strategy="per-repo")).conversation == "garden"
    )


@pytest.mark.parametrize(
    ("metadata", "sender", "private"),
    [
        ({"channel": "telegram", "telegram_user_id": 111, "telegram_chat_type": "private"}, "telegram:111", True),
        ({"channel": "telegram", "telegram_user_id": 111, "telegram_chat_type": "supergroup"}, "telegram:111", False),
        ({"channel": "slack", "slack_team_id": "T", "slack_user_id": "U", "slack_channel_id": "D1"}, "slack:T:U", True),
        (
            {"channel": "slack", "slack_team_id": "T", "slack_user_id": "U", "slack_channel_id": "C1"},
            "slack:T:U",
            False,
        ),
        ({"channel": "matrix", "matrix_sender": "@ann:x.org"}, "matrix:@ann:x.org", False),
        ({"channel": "mattermost", "mattermost_user_id": "u1"}, "mattermost:u1", False),
        ({"channel": "email", "email_sender": "Ann@x.org"}, "email:ann@x.org", True),
        ({"channel": "webhook", "source": "owner"}, "webhook:owner", False),
        ({"channel": "irc", "source": "ann"}, "irc:ann", False),
    ],
)
def test_each_channels_sender_and_audience(metadata, sender, private):
    metadata = {"conversation_key": "room", **metadata}
    stranger = viewer_of(metadata, peer_name="ilka")
    assert (stranger.id, stranger.private, stranger.operator) == (safe_id(sender), private, False)
    for settings in ({"peers": {sender: "owner"}}, {"unknown_senders": "owner"}):
        linked = viewer_of(metadata, **settings)
        assert (linked.id, linked.private, linked.operator) == ("owner", private, private)


def test_a_turn_without_a_sender_is_nobodys_private_chat():
    person = viewer_of({"channel": "telegram", "telegram_chat_type": "private"}, unknown_senders="owner")
    assert not person.private


def test_private_conversations_apply_only_where_the_host_cannot_tell():
    listed = {"private_conversations": ["matrix:room:!a:x.org", "telegram:group:-1"]}
    room = {"channel": "matrix", "conversation_key": "matrix:room:%21a%3Ax.org"}
    ann, bob = (viewer_of(room | {"matrix_sender": name}, **listed) for name in ("@ann:x.org", "@bob:x.org"))
    assert ann.private
    assert ann.conversation != bob.conversation
    assert not viewer_of(
        {"channel": "telegram", "telegram_user_id": 1, "conversation_key": "telegram:group:-1"}, **listed
    ).private


def test_a_webhook_cannot_pose_as_another_channel_or_a_schedule():
    telegram = {"telegram_user_id": 111, "telegram_chat_type": "group", "conversation_key": "telegram:group:-1"}
    settings = {
        "peers": {"telegram:111": "owner"},
        "machine_recall": True,
        "private_conversations": ["telegram:group:-1"],
    }
    forged = viewer_of(telegram | {"channel": "webhook", "source": "telegram:111"}, **settings)
    assert (forged.id, forged.private) == (safe_id("webhook:telegram:111"), False)
    assert forged.conversation != viewer_of(telegram | {"channel": "telegram"}).conversation
    assert viewer_of({"channel": "webhook", "source": "x", "trigger": "schedule"}, **settings) is None


@pytest.mark.parametrize(
    "metadata",
    [
        {"channel": "tui", "trigger": "background_task"},
        {"channel": "tui", "synthetic": True},
        {"channel": "agent"},
        {"channel": "tui", "delegation_depth": 1},
        {"channel": "telegram", "trigger": "schedule", "telegram_chat_id": 111},
    ],
)
def test_machine_turns_have_no_viewer_even_with_machine_recall(metadata):
    assert viewer_of(metadata, machine_recall=True) is None
