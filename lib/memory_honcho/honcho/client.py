"""The calls that we make to one Honcho workspace, through the SDK.

Each is one request, with a real deadline and no retry. Its errors name a cause without quoting anything.
"""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from typing import Any, Literal, TypeVar, cast

import httpx
from honcho import Honcho, Message, Peer, Session
from honcho import HonchoError as SdkError
from honcho.api_types import SessionConfiguration, SessionPeerConfig
from pydantic import ValidationError

from ..base.clock import timestamp, utc_time
from ..base.http import client_for, connection_fault, proxy_for
from ..base.threads import REQUESTS, blocked_aside, wait
from ..errors import HonchoError
from ..model.records import MAX_QUERY_CHARS, Record
from ..settings.route import Server
from ..store.bookmarks import Bookmark
from . import wire
from .wire import JournalEntry

T = TypeVar("T")
L = TypeVar("L", bound=wire.Listed)
ReasoningLevel = Literal["minimal", "low", "medium", "high", "max"]

PAGE = 100
CONTEXT_CONCLUSIONS = 12
# Honcho gives the summary 40% of what the card and the representation leave of this.
CONTEXT_TOKENS = 4_000
# The cosine distance past which a conclusion has nothing to do with a query.
MAX_DISTANCE = 0.8
# As multiples of `timeout_seconds`.
REASONING_LIMITS = {"minimal": 10, "low": 20, "medium": 40, "high": 60, "max": 100}

_request = threading.local()

# httpx logs every URL, and a recall's URL holds what the user said.
logging.getLogger("httpx").addFilter(lambda _record: not hasattr(_request, "deadline"))


@dataclass(frozen=True)
class SessionContext:
    card: Sequence[str] = ()
    facts: Sequence[tuple[str, float]] = ()
    summary: tuple[str, float] | None = None


@dataclass(frozen=True)
class Conclusions:
    records: Sequence[Record]
    explicit: set[str]  # the ids of those that draw on their own session alone
    newest: float
    with_spare: set[str]  # the ids of facts' conclusions that have a spare, whether or not they are still there


class Client:
    def __init__(self, server: Server) -> None:
        self.server = server
        self._http = _http_client(server.address)
        # A retry by the SDK could store a write twice, and without `base_url` it picks Honcho Cloud.
        self._sdk = Honcho(
            base_url=server.address,
            api_key=server.key,
            workspace_id=server.workspace,
            timeout=server.timeout,
            max_retries=0,
            default_headers=dict(server.headers),
            http_client=self._http,
        )
        self._workspace_exists = False
        self._logs: set[str] = set()  # that have been declared
        self._has_scribe = False
        self._open_calls: list[object] = []

    def close(self) -> None:
        if not self._open_calls:  # To cut a call off would look like an outage.
            self._http.close()

    @property
    def _page_limit(self) -> float:
        return self.write_limit(PAGE // 5)

    def write_limit(self, parts: int) -> float:
        """Honcho takes longer over a full batch: 11 times `timeout_seconds` at the most."""
        return self.server.timeout * (1 + parts / 10)

    def _call(self, request: Callable[[], T], seconds: float | None = None) -> T:
        self._open_calls.append(request)
        try:
            reply = _within(self.server, request, seconds or self.server.timeout)
        finally:
            self._open_calls.remove(request)
        self._workspace_exists = True
        return reply

    def _unless_unknown(self, request: Callable[[], T], seconds: float | None = None) -> T | None:
        """Honcho's 404 means "nothing known yet", but a wrong address answers 404 too."""
        try:
            return self._call(request, seconds)
        except HonchoError as error:
            if error.status != 404:
                raise
        if not self._workspace_exists:
            self.check()
        return None

    def _listed(self, what: str, shape: type[L], filters: dict[str, Any] | None = None) -> Iterator[list[L]]:
        """Conclusions from the newest, or sessions or peers from the oldest, a page at a time.

        Numbered pages would lose some: Honcho orders by time alone, so ties straddle them, and a deletion shifts them.
        So each request is for the first page of what has not been seen.
        """
        path = f"/v3/workspaces/{self.server.workspace}/{what}/list"
        onwards = "lte" if what == "conclusions" else "gte"

        def first_page(wanted: dict[str, Any] | None) -> tuple[list[L], bool]:
            reply = self._sdk._http.post(path, body={"filters": wanted}, query={"page": 1, "size": PAGE})
            return [shape.model_validate(item) for item in reply["items"]], reply["total"] > len(reply["items"])

        wanted, reached = filters or None, None
        tied: list[str] = []
        while True:
            page, has_more = self._call(partial(first_page, wanted), self._page_limit)
            if any(item.id in tied for item in page):
                raise HonchoError(f"{self.server.address} ignores the filters of a list. Check base_url.")
            yield page
            if not (page and has_more):
                return
            if page[-1].created_at != reached:
                reached, tied = page[-1].created_at, []
            tied += [item.id for item in page if item.created_at == reached]
            unseen = {"created_at": {onwards: page[-1].created_at.isoformat()}, "NOT": [{"id": {"in": tied}}]}
            wanted = {"AND": [filters, unseen]} if filters else unseen

    def _conclusions(self, filters: dict[str, Any]) -> Iterator[wire.ListedConclusion]:
        return chain.from_iterable(self._listed("conclusions", wire.ListedConclusion, filters))

    def _messages(self, conversation: str, filters: dict[str, Any] | None = None) -> Iterator[Message]:
        """A session's list only grows, and has no ties."""
        for number in count(1):
            request = partial(self._session(conversation).messages, filters=filters, page=number, size=PAGE)
            reply = self._call(request, self._page_limit)
            yield from reply.items
            if not reply.has_next_page():
                return

    def _session(self, conversation: str) -> Session:
        return Session(conversation, self._sdk)

    def _peer(self, peer: str) -> Peer:
        return Peer(peer, self._sdk)

    def check(self) -> None:
        """A call that needs both the key and the database, which `/health` does not."""
        self._call(lambda: self._sdk.peers(size=1))

    def declare(self, conversation: str, observing: dict[str, tuple[bool, bool]]) -> bool:
        """Create a session and its members. True if it is older, when members keep the flags they had."""
        members = [(peer, _observing(flags)) for peer, flags in observing.items()]
        session = self._call(lambda: self._sdk.session(conversation, peers=members))
        return session.created_at is None or abs(time.time() - session.created_at.timestamp()) > 60

    def set_observing(self, conversation: str, peer: str, flags: tuple[bool, bool]) -> None:
        self._call(lambda: self._session(conversation).set_peer_configuration(peer, _observing(flags)))

    def add_messages(self, conversation: str, records: Sequence[Record]) -> None:
        peers = {name: self._peer(name) for name in {record.peer for record in records}}  # They are slow to make.
        batch = []
        for record in records:
            parts = wire.parts_of(record)
            for number, part in enumerate(parts, 1):
                tags = wire.tags_of(record, number, len(parts))
                batch.append(peers[record.peer].message(part, metadata=tags, created_at=record.time))
        stored = self._call(lambda: self._session(conversation).add_messages(batch), self.write_limit(len(batch)))
        if len(stored) != len(batch):
            raise HonchoError(f"{self.server.address} did not confirm a write. Check base_url.", unfinished=True)

    def stored_messages(self, conversation: str, ids: Sequence[str]) -> set[str]:
        filters = {"metadata": {"message": {"in": list(ids)}}}
        found = self._messages(conversation, filters)
        return {message.metadata.get("message") for message in found} & set(ids)

    def context(self, conversation: str, peer: str | None, query: str = "") -> SessionContext:
        """A session's summary and, for a `peer`, what is known of them from all their sessions."""
        about: dict[str, Any] = {"peer_target": peer, "max_conclusions": CONTEXT_CONCLUSIONS} if peer else {}
        if peer and query:
            # With top_k below the maximum, Honcho fills up with recent conclusions on any subject.
            about |= {"search_top_k": CONTEXT_CONCLUSIONS, "search_max_distance": MAX_DISTANCE}
            about["search_query"] = _query(query)
        session = self._session(conversation)
        reply = self._unless_unknown(lambda: session.context(tokens=CONTEXT_TOKENS, **about))
        if reply is None:
            return SessionContext()
        summary = reply.summary
        return SessionContext(
            card=[wire.restore(line) for line in reply.peer_card or ()],
            facts=wire.observations(reply.peer_representation or ""),
            summary=(wire.restore(summary.content), timestamp(summary.created_at)) if summary else None,
        )

    def search_messages(self, query: str, filters: dict[str, Any], limit: int, assistant: str) -> list[Record]:
        found = self._call(lambda: self._sdk.search(_query(query), filters=filters, limit=limit))
        return [wire.from_message(message, assistant) for message in found]

    def card(self, observer: str, peer: str) -> list[str]:
        lines = self._unless_unknown(lambda: self._peer(observer).get_card(None if peer == observer else peer))
        return [wire.restore(line) for line in lines or ()]

    def create_peer(self, peer: str) -> None:
        self._call(lambda: self._sdk.peer(peer))

    def set_card(self, observer: str, peer: str, lines: Sequence[str]) -> None:
        card = [wire.defuse(line) for line in lines]
        self._call(lambda: self._peer(observer).set_card(card, None if peer == observer else peer))

    def search_conclusions(
        self, peer: str, query: str, filters: dict[str, Any], limit: int, assistant: str
    ) -> list[Record]:
        own = self._peer(peer).conclusions
        found = self._call(lambda: own.query(_query(query), top_k=limit, distance=MAX_DISTANCE, filters=filters))
        return [wire.from_conclusion(conclusion, assistant) for conclusion in found]

    def conclusions(self, observer: str, peer: str, filters: dict[str, Any], assistant: str) -> Iterator[Record]:
        """The newest first, fetched a page at a time."""
        found = self._conclusions(filters | {"observer_id": observer, "observed_id": peer})
        return (wire.from_conclusion(conclusion, assistant) for conclusion in found)

    def count_conclusions(self, observer: str, peer: str) -> int:
        return self._call(lambda: self._peer(observer).conclusions_of(peer).list(size=1)).total or 0

    def same_conclusion(self, record: Record) -> str | None:
        """Honcho keeps duplicates, so we look for the same words in the same session before we write."""
        own = self._peer(record.peer).conclusions
        text = wire.defuse(record.text)
        filters = {"session_id": record.conversation} if record.conversation else None
        nearest = self._call(lambda: own.query(text, top_k=20, filters=filters))
        return next((found.id for found in nearest if found.content == text), None)

    def add_conclusion(self, record: Record) -> str:
        new = {"content": wire.defuse(record.text), "session_id": record.conversation or None}
        return self._call(lambda: str(self._peer(record.peer).conclusions.create([new])[0].id), self.write_limit(1))

    def delete_conclusion(self, peer: str, conclusion: str) -> None:
        self._unless_unknown(lambda: self._peer(peer).conclusions.delete(conclusion))

    def add_spare(self, fact: Record, remote_id: str) -> None:
        if not self._has_scribe:
            self.create_peer(wire.SCRIBE)
        self._has_scribe = False  # If this fails, it may be because the workspace was made anew.
        new = {"content": wire.spare_of(fact, remote_id), "session_id": fact.conversation or None}
        self._call(lambda: self._peer(wire.SCRIBE).conclusions_of(fact.peer).create([new]), self.write_limit(1))
        self._has_scribe = True

    def spares(self, filters: dict[str, Any], assistant: str) -> list[wire.Spare]:
        return wire.spares_among(self._conclusions(filters | {"observer_id": wire.SCRIBE}), assistant)

    def spares_of(self, ids: Collection[str], assistant: str) -> list[wire.Spare]:
        """By the ids of facts, or by Honcho's for them."""
        found = self.spares({"OR": [{"content": {"contains": name}} for name in ids]}, assistant) if ids else []
        return [spare for spare in found if spare.item.id in ids or spare.remote_id in ids]

    def delete_session(self, conversation: str) -> None:
        self._unless_unknown(self._session(conversation).delete)

    def reason(self, peer: str, query: str, level: ReasoningLevel) -> str:
        question = wire.defuse(query)[:10_000]
        seconds = self.server.timeout * REASONING_LIMITS[level]
        answer = self._unless_unknown(lambda: self._peer(peer).chat(question, reasoning_level=level), seconds)
        return wire.restore(str(answer or ""))

    def queue(self) -> dict[str, int]:
        status = self._call(self._sdk.queue_status)
        return {"waiting": status.pending_work_units, "running": status.in_progress_work_units}

    def peers(self) -> list[str]:
        return [peer.id for page in self._listed("peers", wire.Listed) for peer in page if peer.id != wire.SCRIBE]

    def sessions(self, since: float = 0) -> dict[str, float]:
        """When each was created, by Honcho's clock."""
        found = chain.from_iterable(self._listed("sessions", wire.Listed, _since(since)))
        return {one.id: timestamp(one.created_at) for one in found if one.id not in (wire.JOURNAL, wire.ACTIVITY)}

    def messages(self, conversation: str, assistant: str) -> Iterator[Record]:
        """A whole session in order."""
        return wire.whole_messages(self._messages(conversation), assistant)

    def messages_after(
        self, conversation: str, mark: Bookmark, assistant: str
    ) -> Iterator[tuple[list[Record], Bookmark]]:
        """A page at a time, each with the bookmark that follows it."""
        begun: list[Message] = []
        for page, end in self._after(conversation, mark):
            begun += page
            if not begun or begun[-1].metadata.get("part") == begun[-1].metadata.get("parts"):
                yield list(wire.whole_messages(begun, assistant)), end
                begun = []
        if begun:  # Another program uses these tags.
            yield list(wire.whole_messages(begun, assistant)), end

    def all_conclusions(self, assistant: str, since: float = 0, ids: Sequence[str] = ()) -> Iterator[Conclusions]:
        """A page at a time, of what each peer is known for in their own view."""
        filters = {"id": {"in": list(ids)}} if ids else _since(since)
        for found in self._listed("conclusions", wire.ListedConclusion, filters):
            yield Conclusions(
                [wire.from_conclusion(one, assistant) for one in found if one.observer_id == one.observed_id],
                {one.id for one in found if one.level == "explicit"},
                max((one.created_at.timestamp() for one in found), default=0),
                {spare.remote_id for spare in wire.spares_among(found, assistant)},
            )

    def append(self, log: str, entry: JournalEntry) -> None:
        """Add to one of our own sessions, which Honcho is told not to reason about."""
        off = {"enabled": False}
        if log not in self._logs:
            quiet = SessionConfiguration.model_validate({"reasoning": off, "summary": off, "dream": off})
            scribe = [(wire.SCRIBE, _observing((False, False)))]
            self._call(lambda: self._sdk.session(log, configuration=quiet, peers=scribe))
            self._logs.add(log)
        message = self._peer(wire.SCRIBE).message("", metadata=_tags(entry), configuration={"reasoning": off})
        if not self._call(lambda: self._session(log).add_messages([message]), self._page_limit):
            raise HonchoError(f"{self.server.address} did not confirm a write. Check base_url.", unfinished=True)

    def rewrite(self, log: str, message_id: str, entry: JournalEntry) -> None:
        self._call(lambda: self._session(log).update_message(message_id, _tags(entry)), self._page_limit)

    def entries_after(
        self, log: str, mark: Bookmark, *, in_haste: bool = False
    ) -> tuple[list[JournalEntry], Bookmark, bool]:
        """The entries, the next bookmark, and whether the log is no longer the one that `mark` was put in."""
        entries, end, read = [], mark, 0
        for page, end in self._after(log, mark, self.server.timeout if in_haste else None):  # noqa: B007
            read += len(page)
            for message in page:
                with suppress(ValidationError):  # It is not ours, and must not hold up those that are.
                    entry = JournalEntry.model_validate_json(str(message.metadata.get("entry")))
                    entries.append(entry.model_copy(update={"id": message.id, "at": message.created_at.timestamp()}))
        is_new = mark.count + read != end.count
        if is_new:
            self._logs.discard(log)
        return entries, end, is_new

    def end_of(self, log: str) -> Bookmark:
        last = self._call(lambda: self._session(log).messages(size=1, reverse=True))
        return Bookmark(last.total or 0, last.items[0].id if last.items else "")

    def _after(
        self, conversation: str, mark: Bookmark, seconds: float | None = None
    ) -> Iterator[tuple[list[Message], Bookmark]]:
        """A session's list only grows, so a count is a place in it. One that was deleted is read from its start."""
        first = max(mark.count - 1, 0) // PAGE
        seen, total = mark.count - first * PAGE, first * PAGE
        for number in count(first + 1):
            request = partial(self._session(conversation).messages, page=number, size=PAGE)
            reply = self._call(request, seconds or self._page_limit)
            page = reply.items
            if seen and [message.id for message in page[seen - 1 : seen]] != [mark.last]:
                yield from self._after(conversation, Bookmark(), seconds)
                return
            total += len(page)
            yield page[seen:], Bookmark(total, page[-1].id if page else "")
            if not reply.has_next_page():
                return
            seen = 0


def _tags(entry: JournalEntry) -> dict[str, object]:
    """As one string, since Honcho limits the depth of metadata."""
    return {"entry": entry.model_dump_json(exclude_defaults=True)}


def _since(at: float) -> dict[str, Any] | None:
    return {"created_at": {"gt": utc_time(at).isoformat()}} if at else None


def _observing(flags: tuple[bool, bool]) -> SessionPeerConfig:
    return SessionPeerConfig(observe_me=flags[0], observe_others=flags[1])


def _query(text: str) -> str:
    return wire.defuse(text[:MAX_QUERY_CHARS])


class _UntilDeadline(httpx.SyncByteStream):
    """Ends a reply that trickles in, which never trips a timeout between two reads."""

    def __init__(self, stream: httpx.SyncByteStream) -> None:
        self._stream = stream

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            if time.monotonic() > _request.deadline:
                raise httpx.ReadTimeout("deadline")
            yield chunk

    def close(self) -> None:
        self._stream.close()


def _limit_request(request: httpx.Request) -> None:
    # The SDK has one timeout for a whole client; this gives each call its own.
    left = _request.deadline - time.monotonic()
    if left <= 0:
        raise httpx.PoolTimeout("deadline")
    request.extensions["timeout"] = httpx.Timeout(left, connect=left * 0.9).as_dict()


def _limit_response(response: httpx.Response) -> None:
    stream = cast(httpx.SyncByteStream, response.stream)
    if response.status_code == 500:
        # Honcho is about to reset this connection. Closed unread, it is not used for the next request.
        stream.close()
        stream = httpx.ByteStream(b"")
    response.stream = _UntilDeadline(stream)


def _http_client(address: str) -> httpx.Client:
    client = client_for(address, event_hooks={"request": [_limit_request], "response": [_limit_response]})
    send = client.send

    def send_aside(request: httpx.Request, **options: Any) -> httpx.Response:
        """The SDK's methods are wrapped by pydantic, so they make their requests from within Rust."""
        deadline = _request.deadline

        def run() -> httpx.Response:
            _request.deadline = deadline
            return send(request, **options)

        return blocked_aside(run)

    client.send = send_aside  # type: ignore[method-assign]
    return client


def _within(server: Server, request: Callable[[], T], seconds: float) -> T:
    deadline = time.monotonic() + seconds

    def run() -> T:
        _request.deadline = deadline
        return request()

    try:
        reply = REQUESTS.submit(run)
        wait([reply], seconds)
        return reply.result(0)
    except (SdkError, httpx.HTTPError, TimeoutError) as error:
        raise _explain(server, error, seconds) from None
    except (ValueError, TypeError, LookupError, AttributeError):  # The SDK met a reply of another shape.
        raise _not_honcho(server) from None


def _not_honcho(server: Server) -> HonchoError:
    return HonchoError(
        f"The reply from {server.address} is not Honcho's. Check base_url and any proxy.{_by_proxy(server)}",
        unfinished=True,
    )


def _explain(server: Server, error: Exception, seconds: float) -> HonchoError:
    at = f"Honcho at {server.address}"
    status = getattr(error, "status", 0)
    if status:
        cause = {
            401: "refused the key (HTTP 401). Check api_key, which `memory-honcho config set api_key` changes.",
            403: "denied access (HTTP 403). Check headers and any proxy.",
            404: "does not know what was asked for (HTTP 404). Check base_url.",
            422: "refused the content (HTTP 422).",
            429: "is limiting requests (HTTP 429).",
        }.get(status, f"answered with an error (HTTP {status}). See its log.")
        proxy = proxy_for(server.address)
        if proxy and status in (403, 407, 502, 503, 504):
            cause = f"was not reached, or refused (HTTP {status}). Check it, and the proxy in {proxy.variable}."
        retry_after = getattr(error, "retry_after", None) or 0
        # A gateway gives up on a request that Honcho may go on to commit.
        unfinished = status in (408, 502) or status > 503
        return HonchoError(f"{at} {cause}", status=status, retry_after=retry_after, unfinished=unfinished)
    origin = error.__cause__ or error
    if isinstance(origin, httpx.ConnectError | httpx.ConnectTimeout | httpx.PoolTimeout | httpx.ProxyError):
        down = f"Cannot connect to {at}. Check that it is running, and check base_url."
        return HonchoError(connection_fault(server.address, origin) or down)
    if isinstance(origin, httpx.TimeoutException | TimeoutError):
        return HonchoError(f"{at} timed out after {seconds:g} s.{_by_proxy(server)}", unfinished=True)
    if isinstance(origin, ValueError):
        return _not_honcho(server)
    return HonchoError(f"The connection to {at} was lost.{_by_proxy(server)}", unfinished=True)


def _by_proxy(server: Server) -> str:
    proxy = proxy_for(server.address)
    return f" Requests go through the proxy in {proxy.variable}." if proxy else ""
