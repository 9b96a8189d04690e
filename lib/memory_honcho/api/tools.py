"""Carries out one tool call for one turn."""

from collections.abc import Callable
from itertools import chain
from typing import TYPE_CHECKING, get_args

from ..base.containers import keep_last
from ..base.text import fingerprint, one_line
from ..cleaning import clean
from ..errors import InputError, ModelError
from ..learning.learner import Learner
from ..learning.models import LanguageModel
from ..model.match import Match
from ..model.records import FactKind, Record, Role
from ..recall.briefing import current_card
from ..recall.inquiry import Inquiry
from ..recall.retrieval import still_true
from ..store.archive import Archive
from ..store.index import Filters
from ..tool_schemas import ConcludeTool, ContextTool, ProfileTool, ReasoningTool, SearchTool, Tool
from .edits import Edits, Result, Shown

if TYPE_CHECKING:
    from ..honcho.cache import Profile

MAX_SHOWN = 1_000
MAX_FACTS_OF_A_KIND = 24
EVIDENCE = 12
NO_HONCHO = "No Honcho server is configured."


class ToolCall:
    def __init__(
        self, archive: Archive, inquiry: Inquiry, learner: Learner, shown: Shown, edits: Callable[[], Edits]
    ) -> None:
        self._archive = archive
        self._inquiry = inquiry
        self._learner = learner
        self._shown = shown
        self._edits = edits
        self._person = inquiry.person
        self._settings = inquiry.context.settings

    def run(self, call: Tool) -> Result:
        match call:
            case ProfileTool():
                result = self._edits().card(call) if call.changes else self._profile(call)
            case SearchTool():
                result = {"items": self._search(call)}
            case ContextTool():
                result = self._context(call)
            case ReasoningTool():
                result = self._reasoning(call)
            case ConcludeTool(forget_ids=[_, *_] as names):
                result = self._edits().forget(names)
            case ConcludeTool():
                result = self._edits().delete(call.delete_id) if call.delete_id else self._edits().save(call)
        return result | ({"degraded": self._inquiry.degraded} if self._inquiry.degraded else {})

    def _profile(self, call: ProfileTool) -> Result:
        asked = self._inquiry.ask(lambda honcho: honcho.card(call.role))
        profile = self._inquiry.answer(asked) or self._inquiry.cached(call.role)
        return {"peer": self._person.peer_of(call.role), **self._card(call.role, profile)}

    def _card(self, role: Role, profile: "Profile | None") -> Result:
        if not self._person.private:
            return {"card": [], "note": "Cards are private, so none is shown in a shared conversation."}
        if role == "assistant" and self._person.id != self._settings.peer_name:
            return {"card": [], "note": "The assistant's card is shown only to the operator."}
        return {"card": [line.text for line in current_card(self._archive, self._person, role, profile)]}

    def _search(self, call: SearchTool) -> list[Result]:
        person, (since, until) = self._person, call.period
        everywhere = call.scope == "all" if call.scope else self._settings.cross_session_search
        role = call.role if call.role == "assistant" else None
        filters = Filters(call.kind, role, None if everywhere else person.conversation, since, until)
        found = self._inquiry.search_with_steps(call.query, filters, call.limit)
        self._note_shown(found)
        return [record.as_result() for record in self._inquiry.as_shown(found)]

    def _context(self, call: ContextTool) -> Result:
        peer = self._person.peer_of(call.role)
        card = self._inquiry.ask(lambda honcho: honcho.card("assistant")) if call.role == "assistant" else None
        asked = self._inquiry.ask(lambda honcho: honcho.profile(role=call.role))
        profile = self._inquiry.answer(asked) or self._inquiry.cached(call.role)
        requests, *known = (self._facts(kind, peer) for kind in get_args(FactKind))
        theirs = [Match(record, 1, "honcho") for record in profile.of_kind("conclusion")] if profile else []
        conclusions = [*chain(*known), *(match.record for match in still_true(self._archive, self._person, theirs)[0])]
        facts = {fingerprint(one.text): f"- {one_line(one.text)}" for one in conclusions if one not in requests}
        summaries = profile.of_kind("summary") if profile else []
        summary = summaries[0] if summaries else self._archive.learning.latest_summary(self._person)
        if not (self._inquiry.view or self._settings.learns or self._inquiry.degraded):
            self._inquiry.degraded = f"{NO_HONCHO} Learning is off too, so nothing summarises or concludes."
        return {
            "peer": peer,
            "summary": summary.text if summary else None,
            "standing_requests": [request.text for request in requests],
            "representation": "\n".join(facts.values()),
            **self._card(call.role, self._inquiry.answer(card) or profile),
        }

    def _facts(self, kind: FactKind, peer: str) -> list[Record]:
        facts = self._archive.facts.standing(self._person, kind, MAX_SHOWN)
        return [fact for fact in facts if fact.peer == peer][:MAX_FACTS_OF_A_KIND]

    def _reasoning(self, call: ReasoningTool) -> Result:
        question = clean(call.query, self._settings)
        if not question:
            raise InputError("query: give a question in your own words.")
        why_not = NO_HONCHO
        if self._inquiry.view and not self._inquiry.view.sees_whole_peer(call.role):
            why_not = "Honcho was not asked, because its answer could draw on what this chat may not read."
        elif self._inquiry.view:
            asked = self._inquiry.ask(lambda honcho: honcho.reason(question, call.reasoning_level))
            answer = self._inquiry.answer(asked)
            if answer:
                return {"answer": answer, "reasoned": True}
            why_not = "Honcho's answer held something forgotten." if answer is None else "Honcho gave no answer."
        elif model := self._learner.model(self._settings, self._person.chat):
            try:
                return self._reason_here(model, question)
            except ModelError as error:
                why_not = str(error)
        why_not = self._inquiry.degraded or why_not
        evidence = self._search(SearchTool(query=question, peer=call.peer, scope="all"))
        self._inquiry.degraded = why_not
        return {"answer": None, "reasoned": False, "evidence": evidence}

    def _reason_here(self, model: LanguageModel, question: str) -> Result:
        archive, person = self._archive, self._person
        revision = archive.counters.revision()
        found = self._inquiry.search(question, Filters(), EVIDENCE)
        standing = archive.facts.standing(person, "profile", 3 * EVIDENCE)
        evidence = sorted({one.id: one for one in [*standing, *found]}.values(), key=lambda one: one.at)
        if not evidence:
            return {"answer": None, "reasoned": False, "evidence": []}
        answer, sources = self._learner.reason(model, question, evidence, person.id)
        if archive.counters.revision() != revision:
            raise ModelError("Something was erased while the model was answering, so its answer is left out.")
        if not sources:
            raise ModelError("The model gave no answer that cites a record. These are the closest.")
        cited = [{"number": number} | record.as_result() for number, record in sources.items()]
        return {"answer": answer, "reasoned": True, "sources": cited}

    def _note_shown(self, records: list[Record]) -> None:
        archived = self._archive.known(record.id for record in records)
        for record in records:
            if record.kind == "conclusion" and record.id not in archived:
                self._shown[self._person.key, record.id] = record
        keep_last(self._shown, MAX_SHOWN)
