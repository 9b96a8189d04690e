"""The whole archive at a glance, and its upkeep. For the operator's commands, never for a turn."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ..base.clock import today
from ..base.text import digest, id_stem, safe_id
from ..base.threads import blocked
from ..errors import InputError
from ..model.records import FIELDS, Audience, FactKind, Kind, Record
from . import index
from .database import COLUMNS, LISTED, PAGE, Database, listed
from .facts import CURRENT, Facts

_FACTS_FIRST = "facts CROSS JOIN records"
_RECORDS_FIRST = "records CROSS JOIN facts"
_WORKLOGS = f"SELECT {', '.join(FIELDS)} FROM worklogs"
_FACTS_PROJECT = "ifnull(nullif(scope, ''), project)"
_LISTABLE = "set_aside != 'folded' AND form != 'suggestion'"
NO_SUCH_CHAT = "There is no such chat. It may have been forgotten."


@dataclass(frozen=True)
class Participant:
    peer: str
    messages: int
    conversations: int
    senders: tuple[str, ...] = ()


@dataclass(frozen=True)
class Conversation:
    conversation: str
    audience: Audience
    peers: list[str]
    messages: int
    last: float
    projects: list[str]
    title: str = ""  # of an imported chat; once it has been learned from, the start of its summary


@dataclass(frozen=True)
class Chat(Conversation):
    """One session of a host, or a conversation's messages that came with none."""

    session: str = ""
    opening: str = ""  # the id of its first message
    closing: str = ""  # the text of its last


@dataclass(frozen=True)
class Reader:
    """A person or a group: whoever has a memory of their own."""

    name: str
    group: bool = False


@dataclass(frozen=True)
class Presence:
    reader: Reader
    messages: int
    facts: int
    last: float | None  # when they last spoke


@dataclass(frozen=True)
class Among:
    """Which messages are meant. None is any."""

    person: str | None = None
    project: str | None = None
    conversation: str | None = None
    since: float | None = None
    until: float | None = None

    def as_sql(self, first: str = "at", last: str = "at", project: str = "project") -> tuple[str, list[object]]:
        tests = {
            "person = ?": self.person,
            f"{project} = ?": self.project,
            "conversation = ?": self.conversation,
            f"{last} >= ?": self.since,
            f"{first} < ?": self.until,
        }
        given: dict[str, object] = {test: value for test, value in tests.items() if value is not None}
        return " AND ".join(["1", *given]), list(given.values())


def pages(database: Database, where: str = "1", *values: object) -> Iterator[list[tuple[int, Record]]]:
    """Rows and records in the order of arrival, a page at a time, so that no long read is held open."""
    query = f"SELECT row, {COLUMNS} FROM records WHERE row > ? AND ({where}) ORDER BY row LIMIT {PAGE}"
    after = 0
    while rows := database.rows(query, after, *values):
        yield [(row, Record(*record)) for row, *record in rows]
        after = rows[-1][0]


def _stem_of(made_id: str) -> str:
    """Without the digest that `safe_id` adds."""
    return made_id[:-17]


def _each(column: str, table: str, where: str = "1") -> str:
    """A column's values, by hopping along its index: DISTINCT would read every row."""
    following = f"SELECT min({column}) FROM {table} WHERE {where} AND {column} > name"
    return f"each_{column} (name) AS (SELECT '' UNION ALL SELECT ({following}) FROM each_{column} WHERE name NOT NULL)"


def _of(reader: Reader) -> str:
    return "room != '' AND room = ?" if reader.group else "reader = ?"


def _holding(words: Sequence[str]) -> tuple[str, list[object]]:
    return ("row IN (SELECT rowid FROM words(?))", [index.all_of(words)]) if words else ("1", [])


def _containing(words: Sequence[str]) -> tuple[str, list[object]]:
    """For text that is in no index: each has to begin a word, in any letter case."""
    tests, patterns = [], list[object]()
    for word in words:
        letters = "".join(f"[{char}{char.lower()}{char.upper()}]" for char in word)
        if word.isascii():  # LIKE is much the quicker, and rules out most.
            tests.append("text LIKE ? AND ' ' || text GLOB ?")
            patterns += [f"%{word}%", f"*[^A-Za-z0-9]{letters}*"]
        else:  # Its script may have no spaces.
            tests.append("text GLOB ?")
            patterns.append(f"*{letters}*")
    return " AND ".join(tests), patterns


def _of_chat(conversation: str, session: str | None) -> tuple[str, list[object]]:
    """With a session of None, all of the conversation's."""
    if session is None:
        return "conversation = ? AND position NOT NULL", [conversation]
    where = "position NOT NULL AND session = ? AND conversation = ?"
    return f"row IN (SELECT row FROM records INDEXED BY records_of_chats WHERE {where})", [session, conversation]


def _current(reader: Reader, kind: FactKind, scope: str | None, words: Sequence[str]) -> tuple[str, list[object]]:
    holds, query = _holding(words)
    where = f"""{_of(reader)} AND facts.kind = ? AND {CURRENT}
                AND ifnull(scope = ?, 1) AND {holds}"""
    return where, [reader.name, kind, today(), scope, *query]


@dataclass(frozen=True)
class Inventory:
    database: Database

    def records(self, *, person: str | None = None, conversation: str | None = None) -> Iterator[Record]:
        where = "(?2 IS NULL OR ?2 IN (person, peer)) AND (?3 IS NULL OR conversation = ?3)"
        for page in pages(self.database, where, person, conversation):
            yield from Facts(self.database).with_traits([record for _, record in page])

    def of_chat(self, session: str) -> list[Record]:
        found = self.database.records("session = ? AND session != '' ORDER BY row", session)
        return Facts(self.database).with_traits(found)

    def with_ids(self, ids: Iterable[str]) -> list[Record]:
        return Facts(self.database).with_traits(self.database.records(f"id IN {LISTED} ORDER BY row", listed(ids)))

    def cards(self, peer: str | None = None) -> list[Record]:
        """Those that have any lines, the newest first."""
        where = "kind != 'message' AND kind = 'card' AND ifnull(peer = ?, 1) AND text != '' ORDER BY at DESC"
        return self.database.records(where, peer)

    def counts(self) -> dict[str, int]:
        [(messages, conversations)] = self.database.rows(
            "SELECT total(messages), (SELECT count(*) FROM (SELECT DISTINCT conversation FROM conversations))"
            " FROM conversations"
        )
        query = "SELECT kind, count(*) FROM records WHERE kind != 'message' AND size > 0 GROUP BY kind"
        others = dict(self.database.rows(query))
        return {
            "messages": int(messages),
            "conversations": conversations,
            "conclusions": others.get("conclusion", 0),
            "cards": others.get("card", 0),
        }

    def people(self) -> list[Participant]:
        rows = self.database.rows(
            """SELECT person, sum(messages), count(DISTINCT id) FROM (
                   SELECT person, messages, conversation AS id FROM conversations
                   UNION ALL SELECT DISTINCT person, 0, NULL FROM records WHERE kind != 'message' AND size > 0)
               GROUP BY person ORDER BY 2 DESC, person"""
        )
        return [Participant(*row) for row in rows]

    def assistants(self) -> list[str]:
        return self.database.column("SELECT DISTINCT peer FROM records WHERE role = 'assistant'")

    def conversations(self, among: Among | None = None, start: int = 0, limit: int = -1) -> list[Conversation]:
        """Those that have such a message, the latest first."""
        among = among or Among()
        where, values = among.as_sql("first", "last")
        if among.since is not None and among.until is not None:  # One that spans the period may be silent within it.
            within, more = among.as_sql()
            where += f""" AND (first >= ? OR last < ? OR conversation IN (
                SELECT conversation FROM records INDEXED BY records_by_time WHERE kind = 'message' AND {within}))"""
            values += [among.since, among.until, *more]
        rows = self.database.rows(
            f"""SELECT conversation, audience, json_group_array(DISTINCT person), sum(messages), max(last),
                       json_group_array(DISTINCT project) FILTER (WHERE project != ''),
                       ifnull((SELECT substr(text, 1, 80) FROM summaries
                               WHERE summaries.conversation = conversations.conversation AND session = ''), '')
                FROM (SELECT DISTINCT conversation, audience FROM conversations WHERE {where}
                      ORDER BY last DESC, conversation DESC LIMIT ? OFFSET ?)
                CROSS JOIN conversations USING (conversation, audience) GROUP BY 1, 2 ORDER BY 5 DESC, 1 DESC""",
            *values,
            limit,
            start,
        )
        return [
            Conversation(name, audience, json.loads(peers), count, last, json.loads(projects), title)
            for name, audience, peers, count, last, projects, title in rows
        ]

    def chats(self, among: Among, start: int, limit: int) -> list[Chat]:
        """Those that have such a message, the latest first."""
        where, values = among.as_sql()
        query = f"""SELECT DISTINCT conversation, session FROM records INDEXED BY records_by_time
                    WHERE kind = 'message' AND {where} ORDER BY at DESC LIMIT ?, ?"""
        if among.person and among.since is None and among.until is None:  # They may have been silent for long.
            theirs = f"SELECT DISTINCT conversation FROM conversations WHERE {where} ORDER BY last DESC LIMIT ?"
            query = f"""SELECT conversation, session FROM records INDEXED BY records_in_order
                        WHERE kind = 'message' AND {where} AND conversation IN ({theirs})
                        GROUP BY 1, 2 ORDER BY max(at) DESC LIMIT ?, ?"""
            values += [*values, start + limit]
        return [self.chat(*names) for names in self.database.rows(query, *values, start, limit)]

    def count_chats(self) -> int:
        """Messages that came with no session are one chat in each conversation."""
        messages = "records INDEXED BY records_of_chats"
        sessions = _each("session", messages, "position NOT NULL")
        others = _each("conversation", messages, "position NOT NULL AND session = ''")
        query = f"""WITH RECURSIVE {sessions}, {others} SELECT count(*)
                    FROM (SELECT * FROM each_session UNION ALL SELECT * FROM each_conversation) WHERE name != ''"""
        return self.database.number(query)

    def chat(self, conversation: str, session: str) -> Chat:
        its, values = _of_chat(conversation, session)
        [(audience, peers, count, last, projects, first_row, last_row)] = self.database.rows(
            f"""SELECT audience, json_group_array(DISTINCT person), count(*), max(at),
                       json_group_array(DISTINCT project) FILTER (WHERE project != ''), min(row), max(row)
                FROM records WHERE {its}""",
            *values,
        )
        ends = self.database.records("row IN (?, ?) ORDER BY row", first_row, last_row)
        if not ends:
            raise InputError(NO_SUCH_CHAT)
        query = "SELECT text FROM summaries WHERE conversation = ? AND session = ?"
        title = self.database.value(query, conversation, session) or ends[0].text
        peers = json.loads(peers)
        projects = json.loads(projects)
        return Chat(conversation, audience, peers, count, last, projects, title, session, ends[0].id, ends[-1].text)

    def messages(self, among: Among, limit: int) -> list[Record]:
        """The last to arrive first."""
        where, values = among.as_sql()
        order = "position" if among.conversation else "row"
        return self.database.records(f"kind = 'message' AND {where} ORDER BY {order} DESC LIMIT ?", *values, limit)

    def holding(self, kind: Kind, words: Sequence[str], among: Among, start: int, limit: int) -> list[Record]:
        """Those with all of the words, the last to arrive first."""
        query = index.all_of(words)
        if kind == "conclusion":
            where, values = among.as_sql(project=_FACTS_PROJECT)
            tables = "words(?) CROSS JOIN facts ON facts.row = words.rowid CROSS JOIN records"
            return self._facts(
                tables, f"{_LISTABLE} AND {where} ORDER BY words.rowid DESC", query, *values, start, limit
            )
        where, values = among.as_sql()
        contains, patterns = _containing(words)
        newest = f"{where} AND {contains} ORDER BY row DESC LIMIT ?, ?"
        if kind == "worklog":
            rows = self.database.rows(f"{_WORKLOGS} WHERE {newest}", *values, *patterns, start, limit)
            return [Record(*row) for row in rows]
        rows = self.database.rows(
            f"""SELECT {COLUMNS} FROM words(?) CROSS JOIN records ON row = words.rowid
                WHERE kind = 'message' AND {where} ORDER BY words.rowid DESC LIMIT ?, ?""",
            *(query, *values, start, limit),
        )
        is_sealed = "row IN (SELECT row FROM records WHERE audience = 'sealed') AND kind = 'message'"
        sealed = self.database.records(f"{is_sealed} AND {newest}", *values, *patterns, start, limit)
        return [*(Record(*row) for row in rows), *sealed]

    def in_rows(self, rows: Iterable[int], among: Among) -> dict[int, Record]:
        """The messages and facts that a search may list."""
        where, values = among.as_sql(project=_FACTS_PROJECT)
        query = f"""SELECT row, {COLUMNS} FROM records LEFT JOIN facts USING (row)
                    WHERE row IN {LISTED} AND ifnull({_LISTABLE}, 1) AND {where}"""
        found = {row: Record(*record) for row, *record in self.database.rows(query, listed(rows), *values)}
        return dict(zip(found, Facts(self.database).with_traits(list(found.values())), strict=True))

    def stretch(self, conversation: str, session: str | None, last: int, count: int) -> list[tuple[int, Record]]:
        """A chat's messages up to a position, in order and each with its own."""
        its, values = _of_chat(conversation, session)
        query = f"SELECT position, {COLUMNS} FROM records WHERE {its} AND position <= ? ORDER BY position DESC LIMIT ?"
        rows = self.database.rows(query, *values, last, count)
        return [(position, Record(*record)) for position, *record in reversed(rows)]

    def positions_after(self, conversation: str, session: str | None, position: int, count: int) -> list[int]:
        its, values = _of_chat(conversation, session)
        query = f"SELECT position FROM records WHERE {its} AND position > ? ORDER BY position LIMIT ?"
        return self.database.column(query, *values, position, count)

    def worklogs_of(self, messages: Sequence[Record], since: float, until: float) -> list[Record]:
        """Those of these messages' turns, and those of their chats that have no message and are from that period."""
        query = f"""{_WORKLOGS} WHERE session IN {LISTED} AND (turn IN {LISTED} OR at BETWEEN ? AND ? AND NOT EXISTS (
                        SELECT 1 FROM records WHERE records.turn != '' AND records.turn = worklogs.turn
                        AND +records.session = worklogs.session)) ORDER BY at"""
        sessions = listed({one.session for one in messages})
        turns = listed({one.turn for one in messages})
        return [Record(*row) for row in self.database.rows(query, sessions, turns, since, until)]

    def message_near(self, worklog: Record) -> Record | None:
        """One of its turn. A turn that was cut off may have none, and then the nearest in its chat."""
        where = "session != '' AND session = ? AND kind = 'message' ORDER BY turn != ?, abs(at - ?) LIMIT 1"
        return self.database.record(where, worklog.session, worklog.turn, worklog.at)

    def position_of(self, message_id: str) -> int:
        """From 1. 0 if it is no message."""
        return self.database.number("SELECT position FROM records WHERE id = ?", message_id)

    def readers(self, start: int, limit: int) -> list[Reader]:
        """The latest to speak first."""
        query = f"""WITH RECURSIVE {_each("person", "conversations")}, {_each("reader", "facts", "ended_at IS NULL")}
            SELECT name, 0, (SELECT max(last) FROM conversations WHERE person = name)
            FROM (SELECT * FROM each_person UNION SELECT * FROM each_reader) WHERE name != ''
            UNION ALL SELECT conversation, 1, max(last) FROM conversations WHERE audience = 'shared' GROUP BY 1
            ORDER BY 3 DESC, 1 LIMIT ?, ?"""
        return [Reader(name, bool(group)) for name, group, _ in self.database.rows(query, start, limit)]

    def names(self) -> dict[str, str]:
        return dict(self.database.rows("SELECT id, name FROM names"))

    def presence(self, reader: Reader) -> Presence:
        theirs = "audience = 'shared' AND conversation = ?" if reader.group else "person = ?"
        query = f"SELECT total(messages), max(last) FROM conversations WHERE {theirs}"
        [(messages, last)] = self.database.rows(query, reader.name)
        query = f"SELECT count(*) FROM facts WHERE {_of(reader)} AND {CURRENT}"
        return Presence(reader, int(messages), self.database.number(query, reader.name, today()), last)

    def projects(self, reader: Reader | None, limit: int) -> list[str]:
        of_chats = _each("project", "conversations", "project != ''")
        of_facts = _each("scope", "facts", "scope != ''")
        if reader:
            query = f"""WITH RECURSIVE {of_facts} SELECT name FROM each_scope
                WHERE EXISTS (SELECT 1 FROM facts WHERE scope != '' AND scope = name AND {_of(reader)}) LIMIT ?"""
            return self.database.column(query, reader.name, limit)
        query = f"""WITH RECURSIVE {of_chats}, {of_facts}
            SELECT name FROM (SELECT * FROM each_project UNION SELECT * FROM each_scope) WHERE name != '' LIMIT ?"""
        return self.database.column(query, limit)

    def current_facts(
        self, reader: Reader, kind: FactKind, scope: str | None, words: Sequence[str], start: int, limit: int
    ) -> list[Record]:
        """In the order in which a block takes them."""
        where, values = _current(reader, kind, scope, words)
        where += " ORDER BY author = 'operator' DESC, confirmed DESC"
        return self._facts(_FACTS_FIRST, where, *values, start, limit)

    def count_current(self, reader: Reader, kind: FactKind, scope: str | None, words: Sequence[str]) -> int:
        where, values = _current(reader, kind, scope, words)
        return self.database.number(f"SELECT count(*) FROM facts WHERE {where}", *values)

    def count_facts(self) -> int:
        """Everybody's that hold now."""
        return self.database.number(f"SELECT count(*) FROM facts WHERE {CURRENT}", today())

    def past_facts(
        self, reader: Reader, scope: str | None, words: Sequence[str], start: int, limit: int
    ) -> list[Record]:
        holds, query = _holding(words)
        where = f"""(ended_at IS NOT NULL OR until != '') AND (ended_at IS NOT NULL OR until < ?) AND {_of(reader)}
                    AND {_LISTABLE} AND ifnull(scope = ?, 1) AND {holds} ORDER BY ended_at DESC, row DESC"""
        return self._facts(_FACTS_FIRST, where, today(), reader.name, scope, *query, start, limit)

    def new_facts(self, reader: Reader, since: float, scope: str | None, start: int, limit: int) -> list[Record]:
        """What a model has saved or learned since then, the newest first."""
        where = f"""records.kind != 'message' AND records.kind = 'conclusion' AND at >= ? AND {_of(reader)}
                    AND author IN ('model', 'learner') AND ended_at IS NULL AND ifnull(scope = ?, 1) ORDER BY at DESC"""
        return self._facts(_RECORDS_FIRST, where, since, reader.name, scope, start, limit)

    def patterns(self) -> list[Record]:
        return self._facts(_FACTS_FIRST, "form != '' AND form = 'pattern' AND ended_at IS NULL", 0, -1)

    def facts_from(self, conversation: str, session: str | None, start: int, limit: int) -> list[Record]:
        if session:
            where = "session != '' AND session = ? AND +conversation = ? ORDER BY row DESC"
        else:
            where = "ifnull(session = ?, 1) AND conversation = ? AND position IS NULL ORDER BY row DESC"
        return self._facts(_RECORDS_FIRST, where, session, conversation, start, limit)

    def _facts(self, tables: str, where: str, *values: object) -> list[Record]:
        rows = self.database.rows(f"SELECT {COLUMNS} FROM {tables} USING (row) WHERE {where} LIMIT ?, ?", *values)
        return Facts(self.database).with_traits([Record(*row) for row in rows])

    def activity(self, bounds: Sequence[float]) -> list[int]:
        """How many messages there are between each two times. Both counts come from an index alone."""
        count = """SELECT count(*) FROM records
                   WHERE at >= json_extract(value, '$[0]') AND at < json_extract(value, '$[1]')"""
        others = f"{count} AND kind != 'message' AND kind IN ('card', 'conclusion')"
        query = f"SELECT ({count}) - ({others}) FROM json_each(?)"
        return self.database.column(query, listed(pairwise(bounds)))

    def conversation_named(self, name: str) -> str:
        """The id that an operator means. Different names share a stem, so only the digest can prove a match."""
        places = self.database.rows("SELECT DISTINCT conversation, person, audience FROM conversations")
        if any(safe_id(name) == conversation for conversation, _, _ in places):
            return safe_id(name)
        in_sessions = """SELECT DISTINCT conversation FROM chat_audiences CROSS JOIN records USING (session)
                         WHERE place = ? AND records.session != ''"""
        found = set(self.database.column(in_sessions, digest(name)))
        endings = [name.split(":", count)[-1] for count in range(1, name.count(":") + 1)]
        for conversation, person, audience in places:
            # A one-to-one chat's id is made with its sender, or its person.
            if _stem_of(conversation) == id_stem(name):
                sender = _stem_of(person).partition("-")[2]
                scopes = [*((ending,) for ending in endings), (sender,), (audience,), (audience, person)]
                if any(safe_id(name, *scope) == conversation for scope in scopes):
                    found.add(conversation)
        found = {one for one in found if _stem_of(one) == id_stem(name)}
        if len(found) > 1:
            raise InputError(f"{name} could be any of {', '.join(sorted(found))}. Give one of these.")
        return found.pop() if found else safe_id(name)

    def newest_message(self) -> Record | None:
        return self.database.record("kind = 'message' AND audience != 'sealed' ORDER BY row DESC LIMIT 1")

    def messages_since(self, conversation: str, at: float) -> int:
        query = "SELECT count(*) FROM records WHERE conversation = ? AND position IS NOT NULL AND at > ?"
        return self.database.number(query, conversation, at)

    def schema(self) -> str:
        return str(self.database.column("SELECT name FROM migrations ORDER BY rowid")[-1])

    def index_is_complete(self) -> bool:
        tokens = self.database.column("SELECT token FROM readers WHERE records > 0")
        indexed: set[int] = set()
        for token in tokens:
            indexed.update(self.database.column("SELECT rowid FROM words(?)", f"readers : {token}"))
        query = "SELECT count(*), total(row) FROM records WHERE kind != 'card' AND audience != 'sealed'"
        return self.database.rows(query) == [(len(indexed), sum(indexed))]

    def rebuild_index(self) -> None:
        with self.database.transaction() as db:
            db.execute("INSERT INTO words (words) VALUES ('delete-all')")
            db.execute("DELETE FROM readers")
            for page in pages(self.database):
                index.update(db, page)

    def compact(self) -> None:
        """Leave no trace of erased records in the index, in free pages or in the write-ahead log."""
        with blocked(), self.database.connect() as db, self.database.writing():
            db.execute("INSERT INTO words (words) VALUES ('optimize')")
            db.execute("VACUUM")
        self.database.empty_log()
