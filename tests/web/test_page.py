"""The page, request by request. `test_page_in_a_browser.py` has what needs a browser."""

import html
import re
import shlex
import socket
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
from jinja2 import MemcachedBytecodeCache

from memory_honcho import Origin
from memory_honcho.api.admin.browser import CHAT_PAGE_SIZE, KIND_PAGE_SIZE, Reader
from memory_honcho.errors import BusyError, Check
from memory_honcho.hosts.shared.staging import LIB, copy_folder
from memory_honcho.model.records import Record, Traits
from memory_honcho.store.writer import Writer
from memory_honcho.web import health
from memory_honcho.web.site import Access, build_site
from memory_honcho.web.visit import Served
from support.helpers import OPERATOR, archived, direct, eventually, files_holding, group, put, tell
from support.learning import ScriptedModel, reply
from support.learning import item as proposed
from support.machines import settle

OWN = "http://127.0.0.1:8123"
MARKUP = '<script>alert(1)</script><img src=x onerror="alert(2)">'
MARCH = 1_772_366_400  # 2026-03-01, at noon UTC
_compiled = {}
TEMPLATES = MemcachedBytecodeCache(SimpleNamespace(get=_compiled.get, set=_compiled.__setitem__))  # for speed


class Visitor:
    """Follows the page's own links and forms."""

    def __init__(self, memory, **more):
        self.access = Access()
        self.client = build_site(Served(memory, **more), self.access).test_client()
        self.client.application.jinja_env.bytecode_cache = TEMPLATES

    def enter(self, **how):
        return self.client.get(self.access.address(8123, **how))

    def address(self, path):
        return OWN + (path if path.startswith(self.access.path) else self.access.path + path)

    def get(self, path="/", headers=None, **arguments):
        return self.client.get(
            self.address(path), query_string=arguments or None, headers=headers, follow_redirects=True
        )

    def post(self, path, headers=None, **fields):
        headers = {"Origin": OWN} if headers is None else headers
        return self.client.post(self.address(path), data=fields, headers=headers, follow_redirects=True)

    def submit(self, shown, **fields):
        """The last form that has a version, or the first if it is given fields."""
        forms = re.findall(
            r'(?s)method="post" action="([^"]*)"((?:(?!</form>).)*?name="version".*?)</form>', shown.text
        )
        action, body = forms[0 if fields else -1]
        hidden = dict(re.findall(r'name="(who|version|peer)" value="([^"]*)"', body))
        return self.post(html.unescape(action), **hidden | fields)

    def check(self, **fields):
        shown = self.post("/health/checks", **fields)
        assert eventually(lambda: "Checking:" not in self.get("/health/checks").text)
        return self.get("/health/checks") if "Checking:" in shown.text else shown

    def follow(self, shown, rel):
        found = re.search(rf'rel="{rel}" href="([^"#]*)', shown.text)
        return found and self.get(html.unescape(found[1]))


def words(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", response.text)).split())


def message(number, text="Hello", conversation="chat", **more):
    said = Record(f"m_{number}", "message", text, MARCH + number, "owner", "user", "owner", conversation, "private")
    return replace(said, **more)


def learned(text, source, at=None, **traits):
    traits = Traits(author="learner", source=source.id, **traits)
    return replace(source, id=f"c_{source.id}", kind="conclusion", text=text, at=at or time.time(), traits=traits)


@pytest.fixture
def page(memory):
    visitor = Visitor(memory)
    visitor.enter()
    return visitor


class TestAccess:
    @pytest.fixture(autouse=True)
    def _secret(self, memory, page):
        memory.admin.note("Keeps bees")
        assert "Keeps bees" in page.get().text

    def test_without_the_token_nothing_is_shown_not_even_the_path(self, memory):
        stranger = Visitor(memory)
        for address in (f"{OWN}/", stranger.address("/"), stranger.address("/?token=é"), stranger.address("/static/x")):
            refused = stranger.client.get(address)
            assert refused.status_code == 403
            assert stranger.access.path not in refused.text + str(refused.headers)

    def test_the_token_becomes_a_cookie_that_no_other_path_is_sent(self, memory):
        visitor = Visitor(memory)
        entered = visitor.enter()
        assert entered.location == f"{visitor.access.path}/new"
        assert {"HttpOnly", "SameSite=Strict", f"Path={visitor.access.path}/"} <= set(
            entered.headers["Set-Cookie"].split("; ")
        )

    def test_the_address_given_to_a_browser_works_once(self, memory):
        visitor = Visitor(memory)
        address = visitor.access.address(8123, once=True)
        assert visitor.client.application.test_client().get(address).status_code == 303
        assert visitor.client.get(address).status_code == 403

    @pytest.mark.parametrize("host", ["rebound.example:8123", "127.0.0.1:9", "127.0.0.1.example:8123"])
    def test_another_host_name_is_refused_even_with_the_token(self, page, host):
        assert page.client.get(page.access.address(8123), headers={"Host": host}).status_code == 403

    @pytest.mark.parametrize("header", [{"Origin": "http://127.0.0.1:9"}, {"Sec-Fetch-Site": "same-site"}])
    def test_another_page_reads_nothing(self, page, header):
        assert page.get(headers=header).status_code == 403

    @pytest.mark.parametrize("header", [{}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:9"}])
    def test_another_page_changes_nothing(self, page, memory, header):
        page.post("/facts/new", text="Owns a kayak")
        assert page.post("/facts/new", headers=header, text="Is rich").status_code == 403
        assert archived(memory, "conclusion") == ["Keeps bees", "Owns a kayak"]

    def test_no_get_changes_anything(self, page, memory):
        [fact] = before = memory.admin.facts(history=True)
        for rule in page.client.application.url_map.iter_rules():
            page.get(re.sub(r"<[^>]*>", fact.id, rule.rule), id=fact.id, text="Is rich", message="Bees?")
        assert [one.traits for one in memory.admin.facts(history=True)] == [one.traits for one in before]
        assert archived(memory) == []

    @pytest.mark.parametrize("path", ["/", "/nowhere", "/static/page.css"])
    def test_every_answer_has_the_policy_and_is_not_cached(self, page, path):
        with page.get(path) as answer:
            assert answer.headers["Content-Security-Policy"].startswith("default-src 'none'")
            assert answer.headers["Cache-Control"] == "no-store"


def test_stored_text_is_text_on_every_screen(page, memory):
    said = message(1, f"kayak {MARKUP}", project=MARKUP)
    card = replace(said, id="k_1", kind="card", conversation="")
    put(memory, [said, card, learned(f"kayak {MARKUP}", said, quote=MARKUP, scope=MARKUP)])
    paths = ["/", "/facts/c_m_1", "/chats", "/chats?q=kayak", "/chats/chat?q=script", "/forget?id=m_1"]
    for shown in [*map(page.get, paths), page.get("/try", message="kayak"), page.post("/forget/phrase", text=MARKUP)]:
        assert "alert(1)" in words(shown)
        assert not re.search("<script|<img src=x", shown.text)


def test_no_key_is_shown(page, server, configure):
    configure(api_key="hch-very-secret", headers={"X-Proxy": "also-secret"})
    for shown in (page.get("/health").text, page.check().text):
        assert server.url in shown
        assert "-secret" not in shown


class TestAbout:
    def test_a_fact_shows_its_quote_and_opens_its_chat(self, page, memory):
        put(memory, [said := message(1, "we finally moved to porto"), learned("Lives in Porto", said, quote="moved")])
        shown = page.get()
        assert "Lives in Porto moved New" in words(shown)
        assert said.text in page.get(re.search(r'href="([^"]*)">Open its chat', shown.text)[1]).text

    def test_only_what_was_learned_lately_is_new(self, page, memory):
        put(memory, [learned("Keeps bees", message(1), at=MARCH - 1e8), learned("Rows", message(2))])
        shown = words(page.get())
        assert "Keeps bees Learned" in shown
        assert "Rows New Learned" in shown
        assert [fact.text for fact in memory.admin.newly_known(Reader("owner")).items] == ["Rows"]

    def test_each_reader_and_project_has_its_own(self, page, memory):
        memory.admin.note("Use tabs", project="orchard")
        memory.admin.note("Keeps bees")
        memory.admin.note("Rows", peer="mei")
        views = [{}, {"project": "orchard"}, {"everywhere": 1}, {"who": "person:mei"}]
        seen = [{one for one in ("Use tabs", "Keeps bees", "Rows") if one in page.get(**view).text} for view in views]
        assert seen == [{"Use tabs", "Keeps bees"}, {"Use tabs"}, {"Keeps bees"}, {"Rows"}]
        assert "mei" in words(page.get("/people"))

    @pytest.mark.parametrize("corrected", ["Is married to Joana", "Is married to José"])
    def test_an_edit_is_in_the_very_next_turn_and_leaves_a_history(self, page, memory, open_memory, corrected):
        host, old = open_memory(), memory.admin.note("Is married to Jose")
        assert old.text in host.recall(OPERATOR, "Book dinner").text
        shown = page.submit(page.get(f"/facts/{old.id}"), text=corrected, kind="profile")
        assert [hit.record.text for hit in host.recall(OPERATOR, "Book dinner").matches] == [corrected]
        assert f"Replaced {old.text}" in words(shown)
        assert old.text in words(page.get(view="history"))

    def test_the_kind_changes_and_the_quote_stays(self, page, memory):
        put(memory, [said := message(1), learned("Be brief", said, quote="Hello")])
        page.submit(page.get("/facts/c_m_1"), text="Be brief", kind="instruction")
        [fact] = memory.admin.facts()
        assert fact.traits.kind == "instruction"
        assert fact.traits.quote == "Hello"

    def test_the_project_changes_and_nothing_else_does(self, page, memory):
        put(memory, [said := message(1), learned("Be brief", said, quote="Hello")])
        page.submit(page.get("/facts/c_m_1"), text="Be brief", kind="detail", project="shop")
        [fact] = memory.admin.facts(history=True)
        assert (fact.id, fact.traits.kind, fact.traits.scope, fact.traits.quote) == ("c_m_1", "detail", "shop", "Hello")
        assert not memory.admin.detail(said.id).record.outdated

    def test_a_note_for_a_group_reaches_that_group_alone(self, page, memory):
        memory.remember(group("111"), "Hello all", "Hello")
        [chat] = memory.admin.conversations().items
        form = page.get("/facts/new", who=f"group:{chat.conversation}")
        assert "Hosts on Thursdays" in page.submit(form, text="Hosts on Thursdays", peer=chat.peers[0]).text
        assert "Hosts on Thursdays" in memory.recall(group("222"), "Plan it").text
        assert not memory.recall(direct("222"), "Plan it")

    @pytest.mark.parametrize("with_honcho", [False, True])
    def test_an_ending_is_undone(self, page, memory, request, with_honcho):
        server = request.getfixturevalue("server") if with_honcho else None
        fact = memory.admin.note("Keeps bees", kind="instruction")
        memory.admin.end(fact.id)
        memory.flush()
        sent = len(server.requests) if server else 0
        action = re.search(r'action="([^"]*)"><button>Bring it back', page.get(f"/facts/{fact.id}").text)[1]
        page.post(action)
        assert page.post(action).status_code == 400
        assert [one.traits for one in memory.admin.facts()] == [fact.traits]
        assert "Keeps bees" in memory.recall(OPERATOR, "Book dinner").text
        if server:
            assert eventually(lambda: any(one.holds("Keeps bees") for one in server.requests[sent:]))

    def test_ending_keeps_the_history(self, page, memory):
        page.submit(page.get(f"/facts/{memory.admin.note('Keeps bees').id}"))
        assert memory.admin.facts() == []
        assert "Keeps bees Profile Ended" in words(page.get(view="history"))

    @pytest.mark.parametrize("change", ["text", "kind", "ended", "deleted"])
    def test_an_edit_of_what_has_changed_says_so_and_can_be_saved_again(self, page, memory, change):
        admin = memory.admin
        form = page.get(f"/facts/{(old := admin.note('Lives in Lyon')).id}")
        {
            "text": lambda: admin.note("Lives in Nice", replaces=[old.id]),
            "kind": lambda: admin.note(old.text, kind="detail", replaces=[old.id]),
            "ended": lambda: admin.end(old.id),
            "deleted": lambda: admin.forget(admin.plan_forgetting(id=old.id)),
        }[change]()
        refused = page.submit(form, text="Lives in Porto")
        assert "since you opened it" in words(refused)
        assert ">Lives in Porto</textarea>" in refused.text
        assert "Lives in Porto" not in archived(memory, "conclusion")
        page.submit(refused, text="Lives in Porto")
        assert [fact.text for fact in admin.facts()] == ["Lives in Porto"]

    @pytest.mark.parametrize(
        ("fields", "cause"),
        [({"until": "soon"}, "expected a date"), ({"kind": "wish"}, "kind"), ({"text": "Rows " * 500}, "2,000")],
    )
    def test_an_error_keeps_what_was_typed(self, page, fields, cause):
        refused = page.post("/facts/new", **{"text": "Rows", "project": "orchard"} | fields)
        assert cause in re.search('role="alert">(.*)', refused.text)[1]
        assert re.search(r">Rows[^<]*</textarea>", refused.text)
        assert 'value="orchard"' in refused.text

    def test_a_busy_archive_keeps_what_was_typed(self, page, monkeypatch):
        def busy(*_, **__):
            raise BusyError("the archive")

        monkeypatch.setattr(Writer, "save_fact", busy)
        refused = page.post("/facts/new", text="Rows")
        assert "Another process is holding" in refused.text
        assert ">Rows</textarea>" in refused.text

    def test_honcho_is_told(self, page, server):
        page.post("/facts/new", text="Keeps bees")
        assert eventually(lambda: any(request.holds("Keeps bees") for request in server.requests))

    def test_honchos_own_conclusions_are_listed_and_can_be_deleted(self, page, memory, honcho):
        tell(memory, "Hello")
        memory.flush()
        theirs = honcho.peer("owner").conclusions
        theirs.create([{"content": "Enjoys paddling", "session_id": memory.admin.messages()[0].conversation}])
        link = re.search(r'href="([^"]*)">Erase<span class="unseen"> Enjoys paddling', page.get(view="honcho").text)
        page.submit(page.get(link[1]))
        assert eventually(lambda: "Enjoys paddling" not in [one.content for one in theirs.list().items])

    @pytest.mark.parametrize(
        ("fields", "cause"),
        [({"until": "2001-01-01"}, "has passed"), ({"text": "keeps bees.", "kind": "detail"}, "known already")],
    )
    def test_what_would_do_harm_or_nothing_is_not_saved(self, page, memory, fields, cause):
        fact = memory.admin.note("Keeps bees", until="2999-01-01")
        assert cause in page.post("/facts/new", **{"text": "Rows"} | fields).text
        assert [one.traits for one in memory.admin.facts(history=True)] == [fact.traits]

    def test_the_command_keeps_to_the_same_rules(self, memory, cli):
        put(memory, [message(1, project="shop"), message(2, conversation="club", audience="shared")])
        shared = memory.admin.note("Hosts on Thursdays", group="club")
        for wrong in (["--until", "2001-01-01"], ["--replaces", shared.id, "--project", "shop"]):
            assert "would never be given" in cli("note", "Rows", *wrong).err
        cli("note", "Use tabs", "--project", "Shop")
        assert {one.text: one.traits.scope for one in memory.admin.facts()} == {"Use tabs": "shop", shared.text: ""}

    def test_a_project_is_spelt_as_it_is_known(self, page, memory):
        put(memory, [message(1, project="shop")])
        page.post("/facts/new", text="Use tabs", project="Shop")
        assert [fact.traits.scope for fact in memory.admin.facts()] == ["shop"]

    def test_a_groups_fact_has_no_project_and_stays_about_its_person(self, page, memory):
        memory.remember(group("111"), "Hello all", "Hello")
        [chat] = memory.admin.conversations().items
        fact = memory.admin.note("Hosts on Thursdays", group=chat.conversation, peer=chat.peers[0])
        form = page.get(f"/facts/{fact.id}")
        assert "never be given" in page.submit(form, text=fact.text, project="shop").text
        memory.admin.end(fact.id)
        refused = page.submit(form, text="Hosts on Fridays")
        page.submit(refused, text="Hosts on Fridays", peer=re.search('value="([^"]*)" selected', refused.text)[1])
        assert [(one.text, one.person, one.audience) for one in memory.admin.facts()] == [
            ("Hosts on Fridays", fact.person, "shared")
        ]

    def test_a_second_tab_is_told_how_the_fact_now_stands(self, page, memory):
        fact = memory.admin.note("Use tabs")
        form = page.get(f"/facts/{fact.id}")
        memory.admin.note(fact.text, project="shop", replaces=[fact.id])
        assert "(profile, only in shop, with no last day" in words(page.submit(form, text="Use spaces"))

    def test_a_message_is_not_shown_as_a_quote(self, page, memory):
        put(memory, [said := message(1, "Good morning"), learned("Keeps bees", said)])
        assert "Open its chat" in page.get().text
        assert "Good morning" not in page.get().text

    def test_only_what_fits_is_said_to_be_given(self, page, memory, configure):
        configure(context_tokens=200)
        for number in range(KIND_PAGE_SIZE):
            memory.admin.note(f"Fact {number} is long enough that ten of its kind cannot fit in a small block")
        rows = page.get().text.split('<li class="fact')[1:]
        given = {re.search(r"Fact \d", row)[0] for row in rows if "Given in every turn" in row}
        assert given == set(re.findall(r"Fact \d", memory.recall(OPERATOR, "Book dinner").text))
        assert 0 < len(given) == KIND_PAGE_SIZE - sum("No room" in row for row in rows) < KIND_PAGE_SIZE

    def test_a_fact_is_marked_essential_and_unmarked(self, page, memory):
        fact = memory.admin.note("Is allergic to nuts")
        assert "Essential" in page.submit(page.get(f"/facts/{fact.id}"), text=fact.text, essential="on").text
        assert memory.admin.facts()[0].traits.essential
        page.submit(page.get(f"/facts/{fact.id}"), text=fact.text)
        assert not memory.admin.facts()[0].traits.essential

    @pytest.mark.parametrize(
        ("text", "query"), [("Has kayaks", "KAYAK"), ("住在杭州", "杭州"), ("Живёт в Казани", "казани")]
    )
    def test_facts_are_searched_and_counted(self, page, memory, text, query):
        for one in (text, "Keeps bees"):
            memory.admin.note(one)
        assert "Profile (2)" in page.get().text
        found = page.get(q=query).text
        assert ("Profile (1)" in found, text in found, "Keeps bees" in found) == (True, True, False)

    def test_the_filters_and_the_page_survive_an_edit(self, page, memory):
        put(memory, [learned(f"Kayak {n}.", message(n), scope="shop") for n in range(KIND_PAGE_SIZE + 5)])
        listed = page.get(q="kayak", project="shop", profile=2)
        form = page.get(html.unescape(re.search(r'href="([^"]*)">Edit', listed.text)[1]))
        after = page.submit(form, text="Kayak sold", project="shop").request.args
        assert (after["q"], after["project"], after["profile"]) == ("kayak", "shop", "2")

    @pytest.mark.parametrize("action", ["end", "detail", "essential"])
    def test_an_action_takes_just_the_selection(self, page, memory, action):
        *chosen, other = (memory.admin.note(text) for text in ("Rows", "Sings", "Keeps bees"))
        assert "2 facts" in page.post("/facts/selected", id=[one.id for one in chosen], action=action).text
        assert [one.id for one in memory.admin.facts() if one.traits == other.traits] == [other.id]

    def test_a_selection_is_erased_only_after_its_plan(self, page, memory, paths):
        texts = ("My locker code is Zanzibar", "My bicycle code is Timbuktu", "Keeps bees")
        ids = [memory.admin.note(text).id for text in texts]
        plan = page.post("/facts/selected", id=ids[:2], action="erase")
        assert "This erases 2 facts" in words(plan)
        assert files_holding(paths.data, "Timbuktu")
        page.submit(plan)
        assert archived(memory, "conclusion") == ["Keeps bees"]
        assert not files_holding(paths.data, "Zanzibar") and not files_holding(paths.data, "Timbuktu")

    def test_a_long_list_is_paged(self, page, memory):
        put(memory, [learned(f"Fact {n}.", message(n)) for n in range(KIND_PAGE_SIZE + 5)])
        pages = [first := page.get(), page.follow(first, "next")]
        assert [len(set(re.findall(r"Fact \d+", one.text))) for one in pages] == [KIND_PAGE_SIZE, 5]


class TestUndo:
    @pytest.fixture(autouse=True)
    def _facts(self, memory):
        put(memory, [said := message(1), learned("Keeps bees", said, quote="Hello", cues=("honey",))])
        self.ids = ["c_m_1", memory.admin.note("Rows", until="2999-01-01").id]
        self.ended = memory.admin.note("Sings").id
        memory.admin.end(self.ended)

    def undo(self, page, shown):
        return page.post(re.search(r'action="([^"]*)"><button>Undo', shown.text)[1])

    @pytest.mark.parametrize("with_honcho", [False, True])
    def test_every_change_is_undone(self, page, memory, request, with_honcho):
        if with_honcho:
            request.getfixturevalue("server")

        def current():
            return {one.text: one.traits for one in memory.admin.facts(history=not with_honcho)}

        def edit(old, **fields):
            return page.submit(page.get(f"/facts/{ids()[old]}"), **{"text": old} | fields)

        def ids():
            return {one.text: one.id for one in memory.admin.facts()}

        before = current()
        for change in (
            lambda: page.post("/facts/new", text="Owns a kayak"),
            lambda: edit("Keeps bees", text="Keeps wasps"),
            lambda: edit("Keeps bees", project="shop", essential="on"),
            lambda: edit("Rows", text="rows.", kind="instruction"),
            lambda: edit("Rows", kind="detail"),
            lambda: page.submit(page.get(f"/facts/{ids()['Rows']}")),
            lambda: page.post(f"/facts/{self.ended}/resume"),
            lambda: page.post("/facts/selected", id=list(ids().values()), action="end"),
            lambda: page.post("/facts/selected", id=list(ids().values()), action="essential"),
        ):
            shown = change()
            assert current() != before
            assert "<button>Undo" not in self.undo(page, shown).text
            assert current() == before

    @pytest.mark.parametrize("change", [{"text": "Sails"}, {"text": "Swims", "kind": "detail", "essential": True}])
    def test_another_machine_follows(self, server, machine, change):
        laptop, desk = machine(), machine()
        fact = laptop.admin.note("Swims")
        settle(laptop, desk)
        admin = laptop.admin
        changed = admin.note(**change, replaces=[fact.id])
        settle(laptop, desk)
        assert [(one.text, one.traits) for one in desk.admin.facts()] == [(changed.text, changed.traits)]
        laptop.admin.undo(admin.changes())
        settle(laptop, desk)
        assert [(one.text, one.traits) for one in desk.admin.facts()] == [(fact.text, fact.traits)]

    def test_a_pattern_comes_back_with_its_ground(self, page, memory):
        put(memory, [learned("Likes insects", message(2), form="pattern", grounds=("c_m_1",))])
        shown = page.post("/facts/selected", id="c_m_1", action="end")
        assert [one.text for one in memory.admin.facts()] == ["Rows"]
        self.undo(page, shown)
        assert {one.text for one in memory.admin.facts()} == {"Rows", "Keeps bees", "Likes insects"}

    @pytest.mark.parametrize("since", ["erased", "said again"])
    def test_it_overrules_nothing_that_happened_since(self, page, memory, since):
        shown = page.post("/facts/selected", id=self.ids, action="end")
        if since == "erased":
            memory.admin.forget(memory.admin.plan_forgetting(id="c_m_1"))
        else:
            memory.admin.note("Keeps bees")
        before = memory.admin.facts()
        assert "nothing was undone" in self.undo(page, shown).text
        assert memory.admin.facts() == before


class TestChats:
    def listed(self, page, **filters):
        return set(re.findall(r'/chats/([\w-]+)["?]', page.get("/chats", **filters).text))

    @pytest.mark.parametrize("search", [{}, {"q": "kayak"}])
    def test_by_person_project_and_date(self, page, memory, search):
        days = {"a": [0, 20], "b": [10], "c": [30]}
        places = {"a": {}, "b": {"person": "mei"}, "c": {"project": "orchard"}}
        records = (
            message(day, "kayak", one, at=MARCH + day * 86400, **places[one]) for one in days for day in days[one]
        )
        put(memory, list(records))
        assert self.listed(page, **search) == {"a", "b", "c"}
        assert self.listed(page, **search, person="mei") == {"b"}
        assert self.listed(page, **search, project="orchard") == {"c"}
        assert self.listed(page, **search, since="2026-03-08", until="2026-03-14") == {"b"}
        assert self.listed(page, **search, until="2026-03-03") == {"a"}

    @pytest.mark.parametrize(
        ("text", "query", "marks"),
        [
            ("Two kayaks at the Café", "cafe KAYAK", ["kayaks", "Café"]),
            ("我住在杭州，喜欢杭州", "杭州", ["杭州", "杭州"]),
            ("أعمل ممرضة في عمّان", "عمّان", ["عمّان"]),
            ("I write C++ daily", 'c++ "daily*', ["C++", "daily"]),
            ("padding " * 200 + "kayak", "kayak", ["kayak"]),
        ],
        ids=["forms", "chinese", "arabic", "symbols", "far in"],
    )
    def test_matches_are_marked(self, page, memory, text, query, marks):
        put(memory, [message(1, text), message(2, "Nothing of the kind", "other")])
        assert re.findall("<mark>(.*?)</mark>", page.get("/chats", q=query).text) == marks
        assert self.listed(page, q=query) == {"chat"}

    @pytest.mark.parametrize(("path", "rel"), [("/chats", "next"), ("/chats?q=kayak", "next"), ("/chats/c", "prev")])
    def test_paging_shows_each_once(self, page, memory, path, rel):
        count = 2 * CHAT_PAGE_SIZE + 3
        put(memory, [message(n, f"kayak no{n}.", "c" if rel == "prev" else f"c{n}", at=MARCH) for n in range(count)])
        shown, seen = page.get(path), []
        while shown:
            seen.append(set(re.findall(r"no(\d+)\.", shown.text)))
            shown = page.follow(shown, rel)
        assert sorted(int(n) for one in seen for n in one) == list(range(count))
        assert max(map(len, seen)) <= CHAT_PAGE_SIZE

    def test_a_search_is_ranked_and_reaches_past_the_newest(self, page, memory, monkeypatch):
        texts = ["Is the spare key here?", "A key, and a spare wheel", "The spare key " + "is somewhere " * 30]
        put(memory, [*(message(n, text) for n, text in enumerate(texts)), learned("Has a spare key", message(9))])
        kinds = ("message", "conclusion")
        found = [one.text for one in memory.admin.find("spare key", kinds=kinds).items]
        assert found == ["Has a spare key", texts[0], texts[2], texts[1]]
        monkeypatch.setattr("memory_honcho.api.admin.browser.RANKED_TOGETHER", 1)
        assert sorted(one.text for one in memory.admin.find("spare key", kinds=kinds).items) == sorted(found)

    def test_a_sealed_message_is_found_in_any_letter_case(self, page, memory):
        put(memory, [message(1, "Живу в Казани", audience="sealed"), message(2, "Живу", "other", audience="sealed")])
        assert self.listed(page, q="КАЗАНИ живу") == {"chat"}

    def test_steps_whose_turn_has_no_message_are_shown_in_their_place(self, page, memory):
        said = [message(n, f"Said {n}", session="codex:1", turn=f"t{n}") for n in (1, 3)]
        log = replace(said[0], id="w_1", kind="worklog", text="ran: make kayak", turn="t2", at=MARCH + 2)
        memory._wiring.writer.copy_in([*said, log], None)
        for at in ("m_1", "w_1"):
            assert re.search("Said 1 1 step ran make kayak You.*Said 3", words(page.get("/chats/chat", at=at)))

    def test_each_session_is_a_chat_with_its_title(self, page, memory):
        for number in range(3):
            memory.remember(Origin(f"chat-{number}", conversation="shop"), f"Question {number}", "Answer")
        for filters in ({}, {"person": "owner"}):
            shown = words(page.get("/chats", **filters))
            assert re.findall(r"Question (\d).*?2 messages", shown) == ["2", "1", "0"]

    def test_a_result_opens_at_its_match_and_leads_back_to_its_filters(self, page, memory):
        put(memory, [message(1, "Hello", project="shop"), message(2, "padding " * 900 + "kayak", project="shop")])
        link = re.search(r'href="([^"]*)#match"', page.get("/chats", q="kayak", project="shop").text)[1]
        opened = page.get(html.unescape(link)).text
        assert re.findall(r'(\w*) ?<mark id="match">', opened) == ["padding"]
        assert "q=kayak&amp;project=shop" in re.search('class="back" href="([^"]*)', opened)[1]

    def test_people_without_a_latin_name_are_told_apart_with_dates_and_counts(self, page, memory):
        for sender in ("王伟", "李娜"):
            memory.remember(direct(sender), "Hello", "Hello")
        assert len(set(re.findall(r"(\S+) 0 facts, 2 messages \d+ \w+", words(page.get("/people"))))) == 2

    @pytest.mark.parametrize("choice", [{"peer": "telegram:Ольга"}, {"text": "Ольга"}])
    def test_a_name_goes_with_its_person_or_as_a_phrase(self, page, memory, paths, choice):
        memory.remember(direct("Ольга", session="one"), "Hello", "Hello")
        memory.remember(group("ann", "读书会"), "Hello", "Hello")
        assert "telegram:Ольга" in words(page.get("/people"))
        assert any("Ольга".encode() in file.read_bytes() for file in paths.data.glob(f"{paths.archive.name}*"))
        memory.admin.forget(memory.admin.plan_forgetting(**choice))
        assert not any("Ольга".encode() in file.read_bytes() for file in paths.data.glob(f"{paths.archive.name}*"))
        assert "telegram:group:读书会 Group" in words(page.get("/people"))

    def test_the_list_follows_forgetting_and_renaming(self, memory):
        put(memory, [message(1), message(2, person="mei"), message(3, person="mei"), message(4, conversation="gone")])
        admin = memory.admin
        for record_id in ("m_3", "m_4"):
            admin.forget(admin.plan_forgetting(id=record_id))
        admin.rename_peer(admin.plan_rename("mei", "owner"))
        [chat] = admin.conversations().items
        assert chat.peers == ["owner"]
        assert chat.messages == 2
        assert chat.last == MARCH + 2

    @pytest.mark.parametrize(
        "path",
        [
            *(f"/chats?{query}" for query in ("page=-1", f"page={10**30}", "since=x", "q=%00%22(", "q=" + "a+" * 99)),
            *(f"/chats/{rest}" for rest in ("nowhere", f"chat?last={10**30}", "chat?at=x&page=2&endpoint=x&_scheme=x")),
            *("/facts/x", "/facts/m_1", "/forget?id=x", "/forget?phrase=x", "/forgotten/x", "/?view=x&who=group:x"),
            *("/try?message=hi&who=group:x", "/facts/new?who=group:x", "/try?message=" + "a" * 10_001),
        ],
        ids=lambda path: path[:40],
    )
    def test_a_wrong_address_is_no_crash(self, page, memory, path):
        put(memory, [message(1)])
        assert page.get(path).status_code in (200, 400)

    def test_the_command_line_lists_by_project_too(self, cli, memory):
        put(memory, [message(1, "In", "a", project="orchard"), message(2, "Out", "b")])
        chats = cli("show", "conversations", "--project", "orchard", "--json").json["conversations"]
        assert [one["conversation"] for one in chats] == ["a"]
        assert [one["text"] for one in cli("show", "messages", "--project", "orchard", "--json").json["messages"]] == [
            "In"
        ]


class TestForgetting:
    @pytest.mark.parametrize("how", ["id=m_1", "conversation=a", "phrase"])
    def test_it_erases_only_after_the_preview(self, page, memory, paths, how):
        put(memory, [message(1, "My locker is Zanzibar", "a"), message(2, "Hello", "b")])
        preview = page.post("/forget/phrase", text="zanzibar") if how == "phrase" else page.get(f"/forget?{how}")
        assert "This erases 1 message" in words(preview)
        assert "zanzibar" not in preview.request.url
        assert files_holding(paths.data, "zanzibar")
        assert "host's own chat history" in words(page.submit(preview))
        assert archived(memory) == ["Hello"]
        assert not files_holding(paths.data, "zanzibar")

    def test_it_says_where_a_hosts_own_memory_keeps_a_phrase(self, memory):
        page = Visitor(memory, in_hosts=lambda text: [f"In Hermes: {len(text)} letters."])
        page.enter()
        assert "In Hermes: 5 letters." in page.post("/forget/phrase", text="Hello").text
        put(memory, [message(1)])
        assert "In Hermes: 5 letters." in page.submit(page.post("/forget/phrase", text="Hello")).text

    def test_back_does_not_show_a_forgotten_phrase(self, page, memory):
        put(memory, [message(1, "My locker is Zanzibar")])
        preview = page.post("/forget/phrase", text="Zanzibar")
        assert "Zanzibar" in page.get(preview.request.full_path).text
        page.submit(preview)
        assert "Zanzibar" not in page.get(preview.request.full_path).text

    def test_more_than_was_previewed_is_not_erased(self, page, memory):
        put(memory, [message(1)])
        preview = page.get("/forget", conversation="chat")
        put(memory, [message(2)])
        assert "This erases 2 messages" in words(page.submit(preview))
        assert len(archived(memory)) == 2


class TestTry:
    @pytest.mark.parametrize("speaker", ["operator", "person", "group"])
    def test_the_block_is_the_one_that_a_turn_gets(self, page, memory, tmp_path, speaker):
        origins = {"operator": Origin(directory=tmp_path / "orchard"), "person": direct("1"), "group": group("2")}
        for name, origin in origins.items():
            memory.remember(origin, f"My kayak is called {name}", "A fine name")
        memory.admin.note("Use tabs", kind="instruction", project="orchard")
        said = memory.admin.find(speaker).items[0]
        who = f"group:{said.conversation}" if speaker == "group" else f"person:{said.person}"
        shown = page.get("/try", message="What is my kayak called?", who=who, project=said.project)
        block = html.unescape(re.search(r"(?s)<pre[^>]*>(.*)</pre>", shown.text)[1])
        assert said.text in block
        assert block == memory.recall(replace(origins[speaker], session=""), "What is my kayak called?").text

    def test_it_says_why_and_what_missed_and_stores_nothing(self, page, memory, paths):
        tell(memory, "My kayak is orange")
        memory.admin.note("The kayak shed is locked", kind="detail", project="orchard")
        shown = words(page.get("/try", message="Where is my kayak, Xavier?"))
        assert "My kayak is orange Matches: kayak" in shown
        assert "The kayak shed is locked Another project's" in shown.partition("Just missed")[2]
        assert files_holding(paths.data, "orange")
        assert not files_holding(paths.data, "Xavier")

    def test_what_the_message_brought_up_comes_before_the_standing_parts(self, page, memory):
        tell(memory, "My kayak is orange")
        memory.admin.note("Keeps bees")
        headings = re.findall(r'<h2 class="part\d">([^<]*)', page.get("/try", message="Where is my kayak?").text)
        assert headings == ["Earlier messages", "Profile"]

    def test_it_says_when_a_fact_is_somebody_elses(self, page, memory):
        memory.admin.note("The kayak shed is locked", kind="detail", peer="mei")
        assert "locked Somebody else's" in words(page.get("/try", message="Is the kayak shed locked?"))

    def test_with_tools_alone_the_match_is_not_blamed(self, page, memory, configure):
        configure(recall_mode="tools")
        memory.admin.note("The kayak shed is locked", kind="detail")
        assert "locked Turns get no block" in words(page.get("/try", message="Is the kayak shed locked?"))


class TestLearning:
    @pytest.fixture(autouse=True)
    def model(self, memory, configure):
        with ScriptedModel() as model:
            configure(learn_with="scripted", learn_base_url=model.url, learn_api_key="sk-very-secret")
            memory.remember(Origin("first"), "we finally moved to porto", "Welcome")
            model.replies.append(reply(proposed("Lives in Porto", "moved to porto"), summary="Told of the move."))
            memory.admin.learn()
            yield model

    def test_a_chat_shows_what_was_learned_and_the_preview_counts_it(self, page, memory):
        said = memory.admin.messages()[0]
        shown = words(page.get(f"/messages/{said.id}"))
        assert "moved to porto Learned Lives in Porto" in shown
        assert "Told of the move." in shown
        assert "This erases 1 message, 1 fact" in words(page.get("/forget", id=said.id))

    def test_another_models_calls_do_not_vouch_for_the_hosts(self, page, configure):
        configure(learn_with="host")
        page.check()
        assert "Learning Not checked" in words(page.get("/health"))

    def test_health_says_where_chats_go_and_what_was_spent(self, page, memory, model):
        shown = words(page.get("/health"))
        assert f"go to scripted at {model.url}" in shown
        assert re.search(r"[1-9][\d,]* of 200,000 tokens spent today. 1 call so far, 1 fact kept", shown)
        assert re.search(r"Each day's tokens [\d-]{10} ?[1-9]", shown)
        assert "very-secret" not in shown


class TestHealth:
    def test_it_says_what_leaves_this_machine(self, page, configure, request):
        assert "nothing is sent to any Honcho" in words(page.get("/health"))
        server = request.getfixturevalue("server")
        configure(embedding_model="Some/model")
        shown = words(page.get("/health"))
        assert f"go to {server.url}" in shown
        assert "facts (learned ones too" in shown
        assert "downloaded from Hugging Face" in shown
        assert server.requests == []

    def test_it_says_how_fresh_the_mirror_is(self, page, memory, server, configure):
        configure(mirror=True)
        assert "Mirror Copying The copy is not complete yet" in words(page.get("/health"))
        memory.admin.sync()
        assert "Mirror On The copy was complete on" in words(page.get("/health"))

    def test_a_failed_check_comes_first_with_its_fix(self, memory):
        page = Visitor(memory, host_checks=lambda: [Check("plugin", "failed", "It is missing.", "Run `install`.")])
        page.enter()
        assert "worst first. Check again Plugin Failed It is missing. Fix: Run install." in words(page.check())

    def test_nothing_is_green_until_it_is_checked_or_after_a_change(self, page, memory, configure):
        tell(memory, "Hello")
        assert "tag ok" not in page.get("/health").text
        page.check()
        assert re.search("Hosts Not checked.*Capture Working.*Recall Working", words(page.get("/health")))
        configure(context_tokens=500)
        assert "tag ok" not in page.get("/health").text

    def test_a_host_model_that_never_answered_is_not_green(self, page, configure):
        configure(learn_with="host")
        page.check()
        assert "Learning Not checked" in words(page.get("/health"))

    def test_a_model_that_cannot_load_is_red(self, page, configure, tmp_path):
        configure(embedding_model=str(tmp_path))
        page.check()
        assert "Recall Failing" in words(page.get("/health"))

    def test_delivery_follows_the_server(self, page, server, configure):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            configure(base_url=f"http://127.0.0.1:{closed.getsockname()[1]}")
            page.check()
            assert "Delivery Failing" in words(page.get("/health"))
        configure(base_url=server.url)
        page.check()
        assert re.search("Delivery (Working|See note)", words(page.get("/health")))

    def test_slow_checks_show_how_far_they_are(self, memory, monkeypatch):
        monkeypatch.setattr(health, "QUICK_SECONDS", 0)
        answer = threading.Event()
        page = Visitor(memory, host_checks=lambda: [Check("plugin", "ok", str(answer.wait(30)))])
        page.enter()
        page.post("/health/checks")
        assert eventually(lambda: "Checking: host" in page.get("/health/checks").text)
        answer.set()
        assert eventually(lambda: "Plugin OK True" in words(page.get("/health/checks")))

    def test_the_hint_to_learn_works_as_printed(self, page, memory, cli):
        hint = re.search("<code>memory-honcho (config set learn_with[^<]*)", page.get("/health").text)[1]
        cli(*shlex.split(html.unescape(hint)))
        assert memory.admin.learning().model == "host"

    def test_the_demo_has_no_agent_set_up_on_its_memory(self, memory, monkeypatch):
        monkeypatch.delenv("MEMORY_HONCHO_HOME")
        for invented in (False, True):
            page = Visitor(memory, invented=invented)
            page.enter()
            hints = re.findall("<code>memory-honcho (setup[^<]*)", page.get("/health").text + page.check().text)
            assert ["--home" in hint for hint in hints] == [not invented] * 3

    def test_a_fix_is_a_button(self, page, memory):
        tell(memory, "Hello")
        with memory._wiring.archive.database.transaction() as db:
            db.execute("INSERT INTO words (words) VALUES ('delete-all')")
        fix = re.search('name="fix" value="([^"]*)">Rebuild the index', page.check().text)[1]
        assert "Capture Failing" in words(page.get("/health"))
        assert "Index OK" in words(page.check(fix=fix))
        assert "Capture Working" in words(page.get("/health"))
        assert page.post("/health/checks", fix="forget --yes").status_code == 400

    def test_what_waits_for_honcho_is_sent_by_a_button(self, still, server):
        page = Visitor(still)
        page.enter()
        tell(still, "Hello")
        page.check(fix=re.search('name="fix" value="([^"]*)">Send now', page.get("/health").text)[1])
        assert any(request.holds("Hello") for request in server.requests)

    def test_each_setting_that_a_check_advises_works_as_printed(self, page, configure, cli):
        configure(capture=False, recall_mode="tools", machine_recall=True, peers={"email:a.b@c.example": "owner"})
        advised = re.findall("<code>memory-honcho (config (?:un)?set [^<]*)", page.check().text)
        assert [cli(*shlex.split(html.unescape(command))).code for command in advised] == [0] * 5
        assert not re.search("config (un)?set", page.check().text)

    @pytest.mark.parametrize(
        ("fields", "cause"),
        [
            ({"learn_daily_tokens": "-1"}, "learn_daily_tokens"),
            ({"learn_base_url": ""}, "server's address"),
            ({"learn_base_url": "http://127.0.0.1:2"}, "the old one's key"),
        ],
    )
    def test_wrong_learning_settings_change_nothing(self, page, paths, configure, fields, cause):
        configure(learn_base_url="http://127.0.0.1:1", learn_api_key="sk-1")
        before = paths.settings.read_bytes()
        typed = {"learner": "model", "model": "mine", "learn_base_url": "http://127.0.0.1:1", "learn_daily_tokens": 5}
        refused = page.post("/health/learning", **typed | fields)
        assert cause in html.unescape(re.search('role="alert">(.*)', refused.text)[1])
        assert 'value="mine"' in refused.text
        assert paths.settings.read_bytes() == before

    def test_a_wrong_setting_is_shown_at_once_and_stops_changes(self, page, memory, configure):
        configure(context_tokens="many")
        assert "context_tokens" in page.get().text
        assert page.post("/facts/new", text="Rows").status_code == 400

    def test_a_damaged_archive_is_named_with_its_fix(self, page, paths):
        paths.archive.write_bytes(b"not a database" * 100)
        for shown in (page.get(), page.get("/health"), page.check()):
            assert "is damaged and is left as it is. Restore it" in shown.text

    def test_the_chart_counts_each_day(self, memory):
        put(memory, [message(n, at=time.time() - 86400 * days) for n, days in enumerate([0, 0, 2, 9])])
        memory.admin.note("Is no message")
        assert list(memory.admin.activity(3).values()) == [1, 0, 2]


@pytest.mark.parametrize(
    ("path", "advice"),
    [("/", "Add a lasting fact"), ("/chats", "memory-honcho import"), ("/try?message=Hello", "add something")],
)
def test_an_empty_screen_says_what_to_do(page, path, advice):
    assert advice in words(page.get(path))


class TestCommand:
    def test_a_port_in_use_is_named(self, cli):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            port = taken.getsockname()[1]
            assert f"Cannot listen on port {port}" in cli("ui", "--port", port).err

    def test_no_host_is_given_the_page(self, tmp_path):
        copy_folder(LIB, tmp_path / "lib")
        assert {one.name for one in LIB.iterdir()} - {one.name for one in (tmp_path / "lib").iterdir()} >= {"web"}


@pytest.mark.parametrize("edited", [{"text": "Sam", "inside_words": "on"}, {"text": "met Sam"}])
def test_a_phrase_that_was_edited_since_its_preview_is_shown_and_not_erased(memory, page, edited):
    tell(memory, "I met Sam today", "Sam rang", "It is the same door")
    preview = page.post("/forget/phrase", text="Sam")
    assert 'form="phrase"' in preview.text  # So a browser sends the fields as they stand.
    version = re.search(r'name="version" value="(\w+)"', preview.text)[1]
    again = page.post("/forget", version=version, **edited)
    assert (again.status_code, len(archived(memory))) == (409, 3)
    version = re.search(r'name="version" value="(\w+)"', again.text)[1]
    page.post("/forget", version=version, **edited)
    assert archived(memory) == ([] if "inside_words" in edited else ["Sam rang", "It is the same door"])


def test_forget_this_chat_takes_one_session_of_a_conversation(memory, page):
    for number in range(3):
        memory.remember(Origin(f"chat-{number}", conversation="shop"), f"Question {number}", "")
    links = re.findall(r'href="([^"]*)">Forget this chat', page.get("/chats/shop").text)
    page.submit(page.get(html.unescape(links[1])))
    assert archived(memory) == ["Question 0", "Question 2"]


def test_a_line_of_a_card_is_forgotten_alone(memory, page):
    memory.run_tool(OPERATOR, "honcho_profile", {"card": ["Keeps bees", "Name: Ilka"]})
    memory.remember(direct("ann"), "My aunt keeps bees", "")
    form = re.search(r'(?s)action="([^"]*/forget/phrase)"(.*?)</form>', page.get("/").text)
    page.submit(page.post(form[1], **dict(re.findall(r'name="(\w+)" value="([^"]*)"', form[2]))))
    assert (archived(memory, "card"), archived(memory)) == (["Name: Ilka"], ["My aunt keeps bees"])
