"""Carries out one tool call for one turn."""

import uuid
from dataclasses import replace
from functools import partial
from typing import Any

from ..base.text import fingerprint, one_line
from ..base.threads import QUESTIONS, wait
from ..capture import clean
from ..errors import BusyError, HonchoError, InputError
from ..model.context import Context
from ..model.records import MESSAGE_ID_PREFIX, ConclusionDeletion, Record, Role, Sweep, Terms
from ..recall.honcho_view import PROFILE_CONCLUSIONS, HonchoView
from ..recall.profile import current_card
from ..store.archive.changes import Change
from ..store.archive.index import Filters
from ..store.archive.tombstones import Burial, id_mark, text_mark
from ..store.cache import Profile
from ..tool_schemas import ConcludeTool, ContextTool, ProfileTool, ReasoningTool, SearchTool, Tool
from .parts import Parts

Result = dict[str, Any]

MAX_SHOWN = 1_000
NO_HONCHO = "No Honcho server is configured."


# Honcho's conclusions by reader and id. It outlives a call, so that one can be deleted during an outage.
Shown = dict[tuple[str, str], Record]


class ToolCall:
    def __init__(self, parts: Parts, context: Context, shown: Shown) -> None:
        self._archive, self._writer, self._cache, self._delivery = (
            parts.archive,
            parts.writer,
            parts.cache,
            parts.delivery,
        )
        self._viewer, self._settings, self._route, self._shown = context.viewer, context.settings, context.route, shown
        self._inquiry = inquiry = parts.inquiry(context)
        self._honcho, self._server, self._ask, self._answer = (
            inquiry.honcho,
            inquiry.server_id,
            inquiry.ask,
            inquiry.answer,
        )

    def run(self, call: Tool) -> Result:
        match call:
            case ProfileTool():
                result = self._profile(call)
            case SearchTool():
                result = {"items": self._search(call)}
            case ContextTool():
                result = self._context(call)
            case ReasoningTool():
                result = self._reasoning(call)
            case ConcludeTool():
                self._require_writer()
                result = self._delete(call.delete_id) if call.delete_id else self._conclude(call)
        return result | ({"degraded": self._inquiry.degraded} if self._inquiry.degraded else {})

    def _profile(self, call: ProfileTool) -> Result:
        viewer, peer = self._viewer, self._viewer.peer_of(call.role)
        if call.card is None:
            profile = self._answer(self._ask(lambda honcho: honcho.card(call.role))) or self._cached(call.role)
            return {"peer": peer, **self._card(call.role, profile)}
        self._require_writer()
        if not viewer.private:
            raise InputError("A card can be replaced only in a one-to-one chat. Save a conclusion instead.")
        if call.role == "assistant" and not viewer.operator:
            raise InputError("Only the operator may replace the assistant's card.")
        lines = list(filter(None, (one_line(clean(line, self._settings)) for line in call.card)))
        self._store(viewer.record(f"k_{uuid.uuid4().hex[:20]}", "card", call.role, "\n".join(lines)))
        return {"peer": peer, "card": lines, "replaced": True}

    def _card(self, role: Role, profile: Profile | None) -> Result:
        if not self._viewer.private:
            return {"card": [], "note": "Cards are private, so none is shown in a shared conversation."}
        if role == "assistant" and self._viewer.peer != self._settings.peer_name:
            return {"card": [], "note": "The assistant's card is shown only to the operator."}
        return {"card": [line.text for line in current_card(self._archive, self._viewer, role, profile)]}

    def _search(self, call: SearchTool) -> list[Result]:
        viewer, (since, until) = self._viewer, call.period
        everywhere = call.scope == "all" if call.scope else self._settings.cross_session_search
        role = call.role if call.role == "assistant" else None
        filters = Filters(call.kind, role, None if everywhere else viewer.conversation, since, until)
        found = self._inquiry.search(call.query, filters, call.limit)
        self._note_shown(found)
        return [record.as_result() for record in self._inquiry.as_shown(found)]

    def _context(self, call: ContextTool) -> Result:
        peer = self._viewer.peer_of(call.role)
        card = self._ask(lambda honcho: honcho.card("assistant")) if call.role == "assistant" else None
        profile = self._answer(self._ask(lambda honcho: honcho.profile(role=call.role))) or self._cached(call.role)
        conclusions = self._archive.conclusions(self._viewer, peer)[: 2 * PROFILE_CONCLUSIONS]
        conclusions += profile.of_kind("conclusion") if profile else []
        facts = {fingerprint(record.text): f"- {one_line(record.text)}" for record in conclusions}
        summaries = profile.of_kind("summary") if profile else []
        if not self._honcho:
            self._inquiry.degraded = (
                self._inquiry.degraded or f"{NO_HONCHO} Only Honcho writes summaries and draws conclusions."
            )
        return {
            "peer": peer,
            "summary": summaries[0].text if summaries else None,
            "representation": "\n".join(facts.values()),
            **self._card(call.role, self._answer(card) or profile),
        }

    def _reasoning(self, call: ReasoningTool) -> Result:
        if not (question := clean(call.query, self._settings)):
            raise InputError("query: give a question in your own words.")
        why_not = NO_HONCHO
        if self._honcho and not self._honcho.sees_whole_peer(call.role):
            why_not = "Honcho was not asked, because its answer could draw on what this chat may not read."
        elif self._honcho:
            answer = self._answer(self._ask(lambda honcho: honcho.reason(question, call.reasoning_level)))
            if answer:
                return {"answer": answer, "reasoned": True}
            why_not = "Honcho's answer held something forgotten." if answer is None else "Honcho gave no answer."
        why_not = self._inquiry.degraded or why_not
        evidence = self._search(SearchTool(query=question, peer=call.peer, scope="all"))
        self._inquiry.degraded = why_not
        return {"answer": None, "reasoned": False, "evidence": evidence}

    def _conclude(self, call: ConcludeTool) -> Result:
        viewer = self._viewer
        if not (text := clean(call.conclusion or "", self._settings)):
            raise InputError("conclusion: give the fact as a sentence.")
        known = self._archive.conclusions(viewer, viewer.peer_of(call.role))
        record = next((earlier for earlier in known if fingerprint(earlier.text) == fingerprint(text)), None)
        if record is None:
            record = viewer.record(f"c_{uuid.uuid4().hex[:20]}", "conclusion", call.role, text)
            self._store(record)
        remote_id = self._archive.owed.remote_ids(self._server, [record.id]).get(record.id)
        return {"id": remote_id or record.id, "peer": record.peer, "conclusion": record.text, "saved": True}

    def _delete(self, shown_id: str) -> Result:
        archived = self._archive.find(shown_id)
        record = archived or self._shown.get((self._viewer.key, shown_id)) or self._honchos_conclusion(shown_id)
        if record.kind == "message" if record else shown_id.startswith(MESSAGE_ID_PREFIX):
            raise InputError("That is a message's id. The operator erases messages with `memory-honcho forget --id`.")
        if not record and self._inquiry.degraded:
            raise HonchoError(f"Nothing was deleted, as only Honcho knows that id. {self._inquiry.degraded}")
        # Somebody else's id gets the same answer as one that does not exist.
        if not record or record.kind != "conclusion" or not self._viewer.may_change(record):
            raise InputError(
                "No conclusion of the speaker's has that id. Find one with honcho_search. "
                "The operator erases messages with `memory-honcho forget`."
            )
        remote_id = (
            self._archive.owed.remote_ids(self._server, [record.id]).get(record.id, "") if archived else shown_id
        )
        # With no id from Honcho it may still have landed there, so its session is swept for the words.
        erasure = (
            ConclusionDeletion(remote_id, record.peer, record.conversation)
            if remote_id
            else Sweep(record.peer, record.peer, record.conversation)
        )
        burial = Burial(
            [id_mark(record.id), id_mark(remote_id or record.id), text_mark(record)], readers=set(record.readers)
        )
        self._commit(Change(erase=[record.id] * bool(archived), burial=burial, erasures=[erasure]))
        self._shown.pop((self._viewer.key, shown_id), None)
        again = ", and Honcho may derive it again" if self._route else ""
        return {
            "deleted": shown_id,
            "conclusion": record.text,
            "note": f"Any message that it came from stays{again}.",
        }

    def _honchos_conclusion(self, conclusion_id: str) -> Record | None:
        roles: tuple[Role, ...] = ("user", "assistant")
        asked = [self._ask(partial(HonchoView.conclusion, conclusion_id=conclusion_id, role=role)) for role in roles]
        return next(filter(None, map(self._answer, asked)), None)

    def _note_shown(self, records: list[Record]) -> None:
        archived = self._archive.known(record.id for record in records)
        for record in records:
            if record.kind == "conclusion" and record.id not in archived:
                self._shown[self._viewer.key, record.id] = record
        for key in list(self._shown)[:-MAX_SHOWN]:
            self._shown.pop(key, None)

    def _require_writer(self) -> None:
        if not self._viewer.writes:
            raise InputError("A scheduled run can read memory, but not change it.")

    def _store(self, record: Record) -> None:
        self._commit(Change([record]))

    def _commit(self, change: Change) -> None:
        """Once the change is safe, wait briefly for Honcho, so that the result can say where it is."""
        self._writer.commit(replace(change, terms=Terms.on(self._route)))
        if self._honcho:
            seconds = self._settings.timeout_seconds
            delivery = QUESTIONS.submit(lambda: self._delivery.flush(self._route, self._settings, seconds=seconds))
            error = delivery.exception() if wait([delivery], seconds * 1.5) else BusyError("the outbox")
            if error:
                cause = "Honcho is slow or busy." if isinstance(error, BusyError) else str(error)
                self._inquiry.degraded = f"Done on this machine, and queued for Honcho. {cause}"

    def _cached(self, role: Role) -> Profile | None:
        return self._cache.get(self._server, self._viewer) if self._honcho and role == "user" else None
