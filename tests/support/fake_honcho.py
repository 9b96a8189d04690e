"""A Honcho server on loopback, in memory. `test_contract.py` holds it to the real one's behaviour.

Where released servers differ in what they let into a group's recall, this one leaks like the worst.
"""

import operator
import random
import re
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime

LEGAL_ID = re.compile(r"[a-zA-Z0-9_-]{1,512}")
REFUSED_TOKENS = ("<|endoftext|>", "<|endofprompt|>")
COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
LOGS = ("memory-honcho-journal", "memory-honcho-activity")
SCRIBE = "memory-honcho-sync"
CRASHING_TOKENS = ("<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>")


class Refusal(Exception):
    def __init__(self, status, detail="refused"):
        self.status, self.detail = status, detail


def now():
    return datetime.now(UTC).isoformat(timespec="microseconds")


def new_id():
    return secrets.token_urlsafe(16)[:21]


def similarity(query, text):
    ours, theirs = (set(re.findall(r"\w+", each.lower())) for each in (query, text))
    return len(ours & theirs) / (len(ours) * len(theirs) or 1) ** 0.5


def passes(item, filters):
    return all(meets(item, name, test) for name, test in (filters or {}).items())


def meets(item, name, test):
    if name not in ("AND", "OR", "NOT"):
        return holds(item.get(name), test, name)
    results = [passes(item, part) for part in test]
    return {"AND": all(results), "OR": any(results), "NOT": not any(results)}[name]


def holds(value, test, name):
    if name == "metadata":
        return passes(value, test)
    if not isinstance(test, dict):
        return test in ("*", value)
    if "contains" in test:
        return test["contains"].lower() in value.lower()
    if "in" in test:
        return "*" in test["in"] or value in test["in"]
    at, bounds = datetime.fromisoformat(value), {op: datetime.fromisoformat(bound) for op, bound in test.items()}
    return all(COMPARISONS[op](at, bound) for op, bound in bounds.items())


def page(items, query):
    number, size = int(query.get("page", 1)), int(query.get("size", 50))
    if size > 100:
        raise Refusal(422)
    items = items[::-1] if query.get("reverse") == "true" else items
    shown = items[(number - 1) * size : number * size]
    return {"items": shown, "total": len(items), "page": number, "size": size, "pages": -(-len(items) // size)}


def page_by_time(items, body, query, *, newest_first=False):
    """The database orders these by their time alone, so each page may have its own idea of how ties go."""
    items = [item for item in items if passes(item, body.get("filters"))]
    random.Random(query.get("page", "1")).shuffle(items)
    return page(sorted(items, key=operator.itemgetter("created_at"), reverse=newest_first), query)


def require_id(name, status=422):
    if not LEGAL_ID.fullmatch(name):
        raise Refusal(status)


def require_plain(text):
    if any(token in text for token in REFUSED_TOKENS + CRASHING_TOKENS):
        raise Refusal(422, text)


@dataclass
class Workspace:
    id: str
    derives: bool = False  # draw a conclusion from each observed message, and a summary from each session
    deletes_at_once: bool = False  # a deleted session's name is free again without a wait
    peers: set = field(default_factory=set)
    sessions: dict = field(default_factory=dict)  # id -> {peer: observation flags}
    deleting: set = field(default_factory=set)
    messages: list = field(default_factory=list)
    conclusions: list = field(default_factory=list)
    spares: list = field(default_factory=list)  # the scribe's conclusions, kept apart so that tests can count facts
    cards: dict = field(default_factory=dict)  # (observer, observed) -> lines
    summaries: dict = field(default_factory=dict)
    created: dict = field(default_factory=dict)
    logs: dict = field(default_factory=dict)  # the machines' own sessions, kept apart so that tests can count chats

    def texts(self, session=None):
        return [message["content"] for message in self.messages if session in (None, message["session_id"])]

    def conclude(self, peer, text, session=None, level="explicit", observer=None):
        self.peers.add(peer)
        conclusion = {"id": new_id(), "content": text, "observer_id": observer or peer, "observed_id": peer}
        conclusion |= {"session_id": session, "level": level, "created_at": now()}
        (self.spares if observer == SCRIBE else self.conclusions).append(conclusion)
        return conclusion

    def say(self, session, peer, text, metadata=None, created_at=None):
        self.peers.add(peer)
        flags = self.sessions.setdefault(session, {}).setdefault(peer, {"observe_me": True, "observe_others": False})
        message = {"id": new_id(), "content": text.replace("\0", ""), "peer_id": peer, "session_id": session}
        message |= {"workspace_id": self.id, "metadata": metadata or {}, "created_at": created_at or now()}
        self.messages.append(message | {"token_count": len(text) // 4})
        if self.derives:
            self.summaries[session] = " | ".join(self.texts(session)[-20:])
            if flags["observe_me"]:
                self.conclude(peer, f'{peer} said: "{text}"', session)
        return self.messages[-1]

    def _resource(self, name):
        created_at = self.created.setdefault(name, now())
        return {"id": name, "workspace_id": self.id, "created_at": created_at, "is_active": True, "metadata": {}}

    def _require_peer(self, peer):
        if peer not in self.peers:
            raise Refusal(404)

    def _about(self, peer):
        return [one for one in reversed(self.conclusions) if one["observer_id"] == one["observed_id"] == peer]

    def _representation(self, peer, query):
        facts, text = self._about(peer), query.get("search_query")
        if text:
            near = 1 - float(query.get("search_max_distance", 1))
            facts = [one for one in facts if similarity(text, one["content"]) >= near]
        lines = [f"[{one['created_at'][:19].replace('T', ' ')}] {one['content']}" for one in facts]
        return "\n".join(["## Explicit Observations", "", *lines[: int(query.get("max_conclusions", 100))]])

    def create_peer(self, body, query):
        require_id(body["id"])
        self.peers.add(body["id"])
        return self._resource(body["id"])

    def list_peers(self, body, query):
        return page_by_time(map(self._resource, sorted(self.peers | self._scribes())), body, query)

    def list_sessions(self, body, query):
        return page_by_time(map(self._resource, [*self.sessions, *self.logs]), body, query)

    def _scribes(self):
        return {entry["peer_id"] for log in self.logs.values() for entry in log}

    def create_log(self, body, query):
        self.logs.setdefault(body["id"], [])
        return self._resource(body["id"])

    def append_to_log(self, body, query, log):
        stamp = {"session_id": log, "workspace_id": self.id, "created_at": now(), "token_count": 0}
        entries = [message | stamp | {"id": new_id()} for message in body["messages"]]
        self.logs.setdefault(log, []).extend(entries)
        return entries

    def rewrite_log(self, body, query, log, message):
        [entry] = [entry for entry in self.logs[log] if entry["id"] == message]
        entry["metadata"] = body["metadata"]
        return entry

    def read_log(self, body, query, log):
        return page(self.logs.get(log, []), query)

    def create_session(self, body, query):
        require_id(body["id"])
        if body["id"] in self.deleting:
            raise Refusal(404)
        members = dict(body.get("peers") or {}) | self.sessions.get(body["id"], {})
        if sum(bool(flags.get("observe_others")) for flags in members.values()) > 10:
            raise Refusal(400)
        self.sessions[body["id"]] = members
        self.peers.update(members)
        return self._resource(body["id"])

    def delete_session(self, body, query, session):
        if self.sessions.pop(session, None) is None:
            raise Refusal(404)
        if not self.deletes_at_once:
            self.deleting.add(session)
        self.summaries.pop(session, None)
        self.created.pop(session, None)
        self.messages = [message for message in self.messages if message["session_id"] != session]
        self.conclusions = [one for one in self.conclusions if one["session_id"] != session]
        self.spares = [one for one in self.spares if one["session_id"] != session]
        return {"message": "Session deleted"}

    def set_flags(self, body, query, session, peer):
        self.sessions[session][peer] = body

    def get_flags(self, body, query, session, peer):
        return self.sessions[session][peer]

    def add_messages(self, body, query, session):
        batch = body["messages"]
        if not 1 <= len(batch) <= 100:
            raise Refusal(422)
        for message in batch:
            text = message["content"]
            if len(text) > 25_000 or any(token in text for token in REFUSED_TOKENS):
                raise Refusal(422, text)
            if any(token in text for token in CRASHING_TOKENS):
                raise Refusal(500)
        require_id(session, 500)
        if session in self.deleting:
            raise Refusal(404)
        return [self.say(session, m["peer_id"], m["content"], m.get("metadata"), m.get("created_at")) for m in batch]

    def list_messages(self, body, query, session):
        own = [message for message in self.messages if message["session_id"] == session]
        return page([message for message in own if passes(message, body.get("filters"))], query)

    def search(self, body, query):
        require_plain(body["query"])
        found = [message for message in self.messages if passes(message, body.get("filters"))]
        return sorted(found, key=lambda message: -similarity(body["query"], message["content"]))[: body["limit"]]

    def context(self, body, query, session):
        context = {"id": session, "messages": [], "summary": None}
        if summary := self.summaries.get(session):
            context["summary"] = {"content": summary, "message_id": "last", "summary_type": "short"}
            context["summary"] |= {"created_at": now(), "token_count": 1}
        if peer := query.get("peer_target"):
            self._require_peer(peer)
            context |= {"peer_representation": self._representation(peer, query)}
            context |= {"peer_card": self.cards.get((peer, peer))}
        return context

    def get_card(self, body, query, peer):
        self._require_peer(peer)
        return {"peer_card": self.cards.get((peer, query.get("target", peer)))}

    def set_card(self, body, query, peer):
        self.peers.add(peer)
        self.cards[peer, query.get("target", peer)] = body["peer_card"]
        return body

    def chat(self, body, query, peer):
        if len(body["query"]) > 10_000:
            raise Refusal(422)
        known = [*self.cards.get((peer, peer), ()), *(one["content"] for one in self._about(peer))]
        return {"content": " ".join([f"Reasoned at {body.get('reasoning_level')}:", *known])}

    def create_conclusions(self, body, query):
        for one in body["conclusions"]:
            require_plain(one["content"])
            self._require_peer(one["observer_id"])
            self._require_peer(one["observed_id"])
            if one.get("session_id") and one["session_id"] not in self.sessions:
                raise Refusal(404)
        made = [
            self.conclude(one["observed_id"], one["content"], one.get("session_id"), observer=one["observer_id"])
            for one in body["conclusions"]
        ]
        for one in made:  # One transaction has one time.
            one["created_at"] = made[0]["created_at"]
        return made

    def list_conclusions(self, body, query):
        return page_by_time(self.conclusions + self.spares, body, query, newest_first=True)

    def query_conclusions(self, body, query):
        require_plain(body["query"])
        scored = [(similarity(body["query"], one["content"]), one) for one in self.conclusions]
        near = [pair for pair in scored if passes(pair[1], body["filters"]) and 1 - pair[0] <= body.get("distance", 1)]
        return [one for _, one in sorted(near, key=lambda pair: -pair[0])[: body["top_k"]]]

    def delete_conclusion(self, body, query, conclusion):
        if not any(one["id"] == conclusion for one in self.conclusions + self.spares):
            raise Refusal(404)
        self.conclusions = [one for one in self.conclusions if one["id"] != conclusion]
        self.spares = [one for one in self.spares if one["id"] != conclusion]

    def queue(self, body, query):
        return {f"{name}_work_units": 0 for name in ("total", "completed", "in_progress", "pending")}


LOG_ROUTES = {
    Workspace.create_session: Workspace.create_log,
    Workspace.add_messages: Workspace.append_to_log,
    Workspace.list_messages: Workspace.read_log,
}
ROUTES = {
    "POST peers": Workspace.create_peer,
    "POST peers/list": Workspace.list_peers,
    "GET peers/*/card": Workspace.get_card,
    "PUT peers/*/card": Workspace.set_card,
    "POST peers/*/chat": Workspace.chat,
    "POST sessions": Workspace.create_session,
    "POST sessions/list": Workspace.list_sessions,
    "DELETE sessions/*": Workspace.delete_session,
    "PUT sessions/*/peers/*/config": Workspace.set_flags,
    "GET sessions/*/peers/*/config": Workspace.get_flags,
    "POST sessions/*/messages": Workspace.add_messages,
    "POST sessions/*/messages/list": Workspace.list_messages,
    "PUT sessions/*/messages/*": Workspace.rewrite_log,
    "GET sessions/*/context": Workspace.context,
    "POST search": Workspace.search,
    "POST conclusions": Workspace.create_conclusions,
    "POST conclusions/list": Workspace.list_conclusions,
    "POST conclusions/query": Workspace.query_conclusions,
    "DELETE conclusions/*": Workspace.delete_conclusion,
    "GET queue/status": Workspace.queue,
}
