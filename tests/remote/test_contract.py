"""What we rely on in Honcho and its SDK. Each test runs against the fake, and against HONCHO_TEST_URL if set."""

import logging
import os
import time
from datetime import UTC, datetime

import honcho as sdk
import pytest
from honcho import Peer, Session
from honcho.api_types import MessageCreateParams, SessionPeerConfig

from memory_honcho import Origin
from memory_honcho.errors import HonchoError
from memory_honcho.settings.route import Server
from support.fake_honcho import LOGS
from support.helpers import OPERATOR, eventually


def write(honcho, *texts, session="s", peer="ann", **more):
    return Session(session, honcho).add_messages([MessageCreateParams(content=t, peer_id=peer, **more) for t in texts])


def held(honcho, session="s", **more):
    return [message.content for message in Session(session, honcho).messages(size=100, **more)]


def status_of(call):
    with pytest.raises(sdk.HonchoError) as caught:
        call()
    return caught.value.status


def flags(honcho, session, peer):
    configuration = Session(session, honcho).get_peer_configuration(peer)
    return configuration.observe_me, configuration.observe_others


@pytest.fixture
def client(honcho, still):
    return still._wiring.honcho().clients.of(Server.of(still.settings))


class TestTheServer:
    def test_a_bad_id_gets_422_but_in_a_writes_path_500(self, honcho):
        assert status_of(lambda: honcho.session("garden.plan")) == 422
        assert status_of(lambda: write(honcho, "hello", session="garden.plan")) == 500

    @pytest.mark.parametrize(
        "batch", [["fine", "x" * 25_001], ["fine"] * 101, ["fine", "<|endoftext|>"]], ids=["long", "many", "token"]
    )
    def test_a_batch_past_a_limit_is_refused_whole(self, honcho, batch):
        assert status_of(lambda: write(honcho, *batch)) == 422
        assert held(honcho) == []

    def test_some_special_tokens_crash_a_write_and_are_refused_in_a_search(self, honcho):
        assert status_of(lambda: honcho.search("<|fim_prefix|>")) == 422
        assert status_of(lambda: write(honcho, "<|fim_prefix|>")) == 500

    def test_a_422_quotes_the_text(self, honcho):
        with pytest.raises(sdk.UnprocessableEntityError) as caught:
            write(honcho, "my secret <|endoftext|>")
        assert "my secret" in str(caught.value.body)

    def test_created_at_is_kept_but_lists_follow_arrival(self, honcho):
        times = [datetime(year, 1, 1, tzinfo=UTC) for year in (2025, 2020)]
        for at in times:
            write(honcho, str(at.year), created_at=at)
        assert [message.created_at for message in Session("s", honcho).messages()] == times

    def test_there_is_no_idempotency_and_nul_is_dropped(self, honcho):
        for _ in range(2):
            write(honcho, "a\0b", metadata={"turn": "t1"})
        assert held(honcho) == ["ab", "ab"]

    def test_a_star_in_a_filter_matches_everything_and_an_empty_list_nothing(self, honcho):
        write(honcho, "hello", metadata={"turn": "t1"})
        found = [held(honcho, filters={"metadata": {"turn": {"in": ids}}}) for ids in (["*"], [], ["t1"], ["t2"])]
        assert found == [["hello"], [], ["hello"], []]

    def test_an_author_is_observed_and_declaring_later_does_not_change_that(self, honcho):
        write(honcho, "hello")
        honcho.session("s", peers=[("ann", SessionPeerConfig(observe_me=False, observe_others=False))])
        assert flags(honcho, "s", "ann")[0] is not False

    def test_a_session_allows_ten_observers(self, honcho):
        observers = [(f"p{number}", SessionPeerConfig(observe_others=True)) for number in range(11)]
        assert status_of(lambda: honcho.session("s", peers=observers)) == 400

    def test_an_unknown_peer_is_404_and_search_has_no_threshold(self, honcho):
        write(honcho, "My kayak is orange")
        assert status_of(Peer("nobody", honcho).get_card) == 404
        assert eventually(lambda: honcho.search("zxqv wrrbl"))

    def test_conclusions_need_their_peer_and_session_keep_duplicates_and_go_once(self, honcho):
        own, fact = Peer("bob", honcho).conclusions, {"content": "Keeps bees", "session_id": "s"}
        assert status_of(lambda: own.create([fact])) == 404
        honcho.session("s", peers=[("bob", SessionPeerConfig())])
        first, second = own.create([fact]) + own.create([fact])
        Peer("somebody-else", honcho).conclusions.delete(first.id)
        assert [one.id for one in own.list()] == [second.id]
        assert status_of(lambda: own.delete(first.id)) == 404

    def test_blank_text_and_a_lone_surrogate_fail_before_they_are_sent(self, honcho):
        with pytest.raises(ValueError, match="whitespace"):
            Peer("ann", honcho).message(" \n")
        with pytest.raises((sdk.ConnectionError, ValueError)) as caught:
            write(honcho, "lone \ud800")
        assert not isinstance(caught.value, ConnectionError)
        assert held(honcho) == []


class TestOurClient:
    def test_any_text_arrives(self, honcho, still):
        long = " ".join(f"word{number}" for number in range(8_300))
        odd = "<|endoftext|> <|fim_prefix|> nul\0 lone\ud800 😀"
        origin = Origin(conversation="s")
        for user, assistant in ((long, ""), (odd, " \n"), ("x" * 30_000, "done")):
            still.remember(origin, user, assistant)
        still.flush()
        *parts, special, first, second, done = held(honcho)
        assert len(long) > 73_000
        assert ("".join(parts), len(parts)) == (long, 3)
        assert all(part.endswith(" ") for part in parts[:-1])
        assert special.replace("\u200b", "") == "<|endoftext|> <|fim_prefix|> nul lone\ufffd 😀"
        assert (len(first), len(second), done) == (25_000, 5_000, "done")

    def test_a_message_is_found_again_by_its_id_and_read_back_whole(self, client, still):
        still.remember(Origin(conversation="s"), "<|long|> " * 4_000, "short")
        still.flush()
        records = list(still._wiring.archive.inventory.records())
        assert client.stored_messages("s", [records[0].id, "m_other"]) == {records[0].id}
        assert client.stored_messages("unknown", [records[0].id]) == set()
        assert list(client.messages("s", "demiurge-assistant")) == records

    def test_any_name_can_be_a_peer_and_a_session(self, honcho, still, configure):
        configure(peer_name="Ilka Überall")
        still.remember(Origin(conversation="κήπος/*" * 40), "hello", "", turn="*")
        still.flush()
        assert [held(honcho, session.id) for session in honcho.sessions() if session.id not in LOGS] == [["hello"]]

    def test_observation_follows_the_settings_also_when_they_change(self, honcho, still, configure):
        def after_a_turn():
            still.remember(Origin(conversation="s"), "hello", "hi")
            still.flush()
            return flags(honcho, "s", "owner"), flags(honcho, "s", "demiurge-assistant")

        assert after_a_turn() == ((True, False), (False, False))
        configure(observe_assistant=True, owner_observe_others=True)
        assert after_a_turn() == ((True, True), (True, False))
        configure(assistant_observe_others=True)
        assert after_a_turn() == ((True, True), (True, True))

    def test_nothing_known_is_not_an_error(self, client):
        assert not any(vars(client.context("s", "nobody", "<|endoftext|> 猫" * 5_000)).values())
        assert client.card("nobody", "nobody") == []
        client.delete_conclusion("nobody", "x" * 21)
        client.delete_session("nowhere")

    def test_what_honcho_derives_is_recalled(self, honcho, still):
        still.remember(OPERATOR, "My kayak is orange", "")
        still.flush()
        eventually(lambda: Peer("owner", honcho).conclusions.list().total, 90)
        recall = still.recall(OPERATOR, "Is my kayak orange?")
        [derived] = [hit.record for hit in recall.matches if hit.record.kind == "conclusion"]
        assert "kayak" in derived.text.lower()
        assert derived.at == pytest.approx(time.time(), abs=600)
        assert not recall.degraded

    def test_a_wrong_key_is_named(self, request, honcho, still, configure):
        if "fake" in request.node.callspec.id:
            request.getfixturevalue("server").key = "right"
        elif not os.environ.get("HONCHO_TEST_KEY"):
            pytest.skip("this server takes any key")
        configure(api_key="wrong")
        with pytest.raises(HonchoError, match="refused the key"):
            still._wiring.honcho().clients.of(Server.of(still.settings)).check()


def test_the_sdks_own_variables_never_choose_the_server(still, server, monkeypatch):
    monkeypatch.setenv("HONCHO_URL", f"{server.url}/elsewhere")
    monkeypatch.setenv("HONCHO_WORKSPACE_ID", "elsewhere")
    still.remember(OPERATOR, "hello", "")
    still.flush()
    assert server.texts() == ["hello"]


def test_a_cold_write_is_three_requests_and_a_warm_one_is_one_and_a_word_to_the_mirrors(still, server):
    for text in ("one", "two"):
        still.remember(OPERATOR, text, "reply")
        still.flush()
    names = [request.name for request in server.requests if request.name != "context"]
    assert names[:5] == ["workspace", "create_session", "add_messages", "create_log", "append_to_log"]
    assert names[5:] == ["add_messages", "append_to_log"]


@pytest.mark.parametrize("status", [401, 429, 503])
def test_the_sdk_never_retries(still, server, status):
    server.fail(status, "add_messages")
    still.remember(OPERATOR, "hello", "")
    with pytest.raises(HonchoError):
        still.flush()
    assert len(server.named("add_messages")) == 1


def test_no_url_with_chat_text_reaches_the_hosts_log(memory, server, caplog):
    with caplog.at_level(logging.INFO):
        memory.recall(OPERATOR, "Where is my kayak?")
    assert server.named("context")[0].holds("kayak")
    assert "kayak" not in caplog.text


def test_a_reset_right_after_a_500_costs_nothing(still, server):
    still.remember(OPERATOR, "hello", "")
    server.fail(500, "add_messages", times=1)  # The fake drops the connection after a 500, as Honcho does.
    still.flush()
    assert server.texts() == ["hello"]


def test_nothing_uses_uploads_health_or_the_calls_that_servers_reject(still, server, cli, tmp_path):
    """The fake serves only the calls that work on every server, and names any other `unknown`."""
    (tmp_path / "USER.md").write_text("Keeps bees <|endoftext|>")
    still.recall(OPERATOR, "my bees?")
    saved = still.run_tool(OPERATOR, "honcho_conclude", {"conclusion": "Keeps bees"})
    still.run_tool(OPERATOR, "honcho_reasoning", {"query": "bees?"})
    still.run_tool(OPERATOR, "honcho_conclude", {"delete_id": saved["id"]})
    assert [cli("import", tmp_path / "USER.md").code, cli("doctor").code, len(server.texts())] == [0, 0, 1]
    assert not server.named("unknown")
    assert not any(request.holds("include_evidence") for request in server.requests)
