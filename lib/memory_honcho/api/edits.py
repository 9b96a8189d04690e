"""What a tool call may change: the speaker's own facts, card and messages; a standing request only on their word."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from operator import methodcaller
from typing import Any

from ..base.text import fingerprint, one_line, plain, safe_id
from ..capture.open_turns import OpenTurn
from ..capture.warrant import Warrant
from ..cleaning import clean
from ..errors import HonchoError, InputError
from ..model.plan import Plan
from ..model.records import MESSAGE_ID_PREFIX, FactKind, Record, Role, Terms, Traits, new_id
from ..recall.briefing import current_card
from ..recall.inquiry import Inquiry
from ..recall.retrieval import own_copies
from ..store.index import Filters
from ..store.reach import include_dependents
from ..store.writer import Writer
from ..tool_schemas import MAX_CARD_LINES, ConcludeTool, ProfileTool

Result = dict[str, Any]
# Honcho's conclusions by reader and id. It outlives a call, so that one can be deleted during an outage.
Shown = dict[tuple[str, str], Record]

EARLIER_MESSAGES = 6  # in which "yes, remember that" finds its words
MAX_MENTIONS = 5

_UNCHECKED = (
    "This host does not show memory the user's own words, so this is kept as background and not as a standing request. "
    "The user can make it one with `memory-honcho note --kind instruction`, or in the page."
)
_NOT_THEIRS = (
    "It is not in the user's words, so it is kept as a detail, given only when its subject comes up. "
    "If they did say it, save it again in their words and language, as `profile`, with `replaces`."
)
_NOT_ESSENTIAL = (
    "It is saved, but not as essential, since memory has not seen it in the user's own words. "
    "The user can make it so with `memory-honcho note --essential`."
)
_MORE_WOULD_GO = (
    "Nothing was erased yet: these facts rest only on the same turns, and would go too. Tell the user. If they agree, "
    "give these ids as well. To erase one fact and leave its turn, use `delete_id`."
)


class Edits:
    def __init__(
        self, writer: Writer, inquiry: Inquiry, turn: OpenTurn | None, shown: Shown, editing_card: "threading.Lock"
    ) -> None:
        """`turn` is None where the host does not show us the person's message."""
        context = inquiry.context
        if not context.person.writes:
            raise InputError("A scheduled run can read memory, but not change it.")
        self._writer = writer
        self._archive = writer.archive
        self._inquiry = inquiry
        self._shown = shown
        self._editing_card = editing_card
        self._person = context.person
        self._settings = context.settings
        self._route = context.route
        self._warrant: Warrant | None = None
        if turn:
            recent = self._archive.chats.last_messages(context.person, EARLIER_MESSAGES)
            self._warrant = Warrant(turn, recent, context.person.id)

    def card(self, call: ProfileTool) -> Result:
        person = self._person
        if not person.private:
            raise InputError("A card can be changed only in a one-to-one chat. Save a conclusion instead.")
        if call.role == "assistant" and not person.operator:
            raise InputError("Only the operator may replace the assistant's card.")
        honchos = None
        if call.card is None or self._warrant:
            honchos = self._inquiry.answer(self._inquiry.ask(lambda honcho: honcho.card(call.role)))
            if self._inquiry.degraded and call.role == "user":
                honchos = self._inquiry.cached()
            if self._inquiry.degraded and not (honchos or self._archive.card(person, person.peer_of(call.role))):
                raise HonchoError(f"The card cannot be read. Use honcho_conclude instead. {self._inquiry.degraded}")
        with self._editing_card:  # A model may add two lines at once.
            present = [line.text for line in current_card(self._archive, person, call.role, honchos)]
            lines = self._lines(call.card) if call.card is not None else self._edited(present, call)
            self._check_card(present, lines)
            card = person.record(new_id("card"), "card", call.role, "\n".join(lines))
            self._writer.add_records([card], Terms.on(self._route))
        self._inquiry.deliver([card])
        return {"peer": person.peer_of(call.role), "card": lines, "replaced": True}

    def save(self, call: ConcludeTool, *, hosts_note: bool = False) -> Result:
        """The details in a host's own notes are the model's to revise."""
        person = self._person
        text = clean(call.conclusion or "", self._settings)
        if not text:
            raise InputError("conclusion: give the fact as a sentence.")
        if call.kind == "instruction" and not (person.private and call.role == "user"):
            raise InputError("A standing request can be saved only for the user, in a one-to-one chat.")
        if call.project is True and not person.project:
            raise InputError("project: this chat is in no project. Leave it out.")
        old = [fact for name in call.replaces or () for fact in self._named(name)]
        kind = call.kind or next((fact.traits.kind for fact in old if fact.traits), "profile")
        scope = person.project if call.project is True else call.project or ""
        if call.project is None:
            scope = next((fact.traits.scope for fact in old if fact.traits), "")
        source = ""
        if self._warrant and kind == "instruction":
            text, source = self._warrant.own_sentence(text)
        traits = Traits(kind, scope, call.until or "", "model", source)
        twins = [fact for fact in self._archive.facts.saying(person, [text]) if _holds_in(fact, scope)]
        same = twins[0].traits if twins else None
        if same:
            traits = replace(traits, kind=call.kind or same.kind, until=call.until or same.until)
        is_known = bool(same and (same.kind, same.until) == (traits.kind, traits.until))
        # To save a fact again with another kind or last day is to end it as it was.
        ended = old if is_known else [*old, *twins]
        if not (hosts_note and all(fact.traits and fact.traits.kind == "detail" for fact in ended)):
            self._check_ending(ended, text)
        kind, note = (traits.kind, "") if is_known else self._allowed_kind(traits.kind, text, ended)
        essential, why_not = self._allowed_essential(call, text, ended)
        record = person.record(new_id("conclusion"), "conclusion", call.role, text)
        record = replace(record, traits=replace(traits, kind=kind, essential=essential))
        stored = self._writer.save_fact(record, old, Terms.on(self._route))
        self._inquiry.deliver([record, *old])
        [saved] = self._inquiry.as_shown([stored])
        result = {"id": saved.id, "peer": saved.peer, "conclusion": saved.text, "saved": True}
        if note or why_not:
            result["note"] = note or why_not
        return result | ({"replaced": [fact.text for fact in old]} if old else {})

    def delete(self, shown_id: str) -> Result:
        if shown_id.startswith(MESSAGE_ID_PREFIX):
            raise InputError(
                "That is a message's id. Give it in forget_ids, or the operator uses `memory-honcho forget`."
            )
        record = self._own(shown_id, ("conclusion",))
        if self._warrant:
            self._warrant.require_erasing([record])
        self.erase([record])
        again = ", and Honcho may derive it again" if self._route else ""
        return {"deleted": shown_id, "conclusion": record.text, "note": f"Any message that it came from stays{again}."}

    def forget(self, names: Sequence[str]) -> Result:
        """A fact goes with the turns that said it, and a message with its turn's other half.

        Those turns may be all that other facts rest on. Then nothing is erased until the call names these too.
        """
        named = [record for name in names for record in self._named(name, ("conclusion", "message"))]
        if self._warrant:
            self._warrant.require_erasing(named)
        sources = [source for record in named for source in (record.traits.sources if record.traits else [record.id])]
        messages = [one for one in self._archive.chats.turns_of(sources) if self._person.may_change(one)]
        gone = {record.id: record for record in [*named, *messages]}
        others = [fact for fact in self._archive.facts.resting_on(gone) if fact.id not in gone]
        if others:
            shown = self._inquiry.as_shown(list(filter(self._person.sees, others)))
            return {"forgotten": [], "would_also_go": [fact.as_result() for fact in shown], "note": _MORE_WOULD_GO}
        self.erase(list(gone.values()))
        if self._warrant:
            self._warrant.note_erased([record.text for record in named])
        degraded = self._inquiry.degraded
        mentions = self._inquiry.search(" ".join(record.text[:200] for record in named), Filters(), MAX_MENTIONS)
        self._inquiry.degraded = degraded
        remains = ["This chat's own history, and the host's logs."]
        if self._route:
            remains.append("In Honcho, the messages (hidden from recall) and what it inferred in other words.")
        if mentions:
            remains.append("Perhaps the similar records below: give their ids too, if they are meant.")
        return {
            "forgotten": list(gone),
            "remains": remains,
            "similar": [record.as_result() for record in self._inquiry.as_shown(mentions)],
        }

    def _lines(self, typed: Sequence[str]) -> list[str]:
        return list(filter(None, (one_line(clean(line, self._settings)) for line in typed)))

    def _edited(self, lines: list[str], call: ProfileTool) -> list[str]:
        for unwanted in self._lines(call.remove or ()):
            named = [line for line in lines if fingerprint(line) == fingerprint(unwanted)]
            if not named:
                named = [line for line in lines if plain(unwanted) in plain(line)]
                if len(named) != 1:
                    raise InputError("remove: give one whole line of the card. Read the card to see its lines.")
            lines = [line for line in lines if line not in named]
        lines = list({fingerprint(line): line for line in [*lines, *self._lines(call.add or ())]}.values())
        if len(lines) > MAX_CARD_LINES:
            raise InputError(f"A card holds {MAX_CARD_LINES} lines. Remove one, or use honcho_conclude.")
        return lines

    def _named(self, name: str, kinds: Sequence[str] = ("conclusion",)) -> list[Record]:
        """The block shows no ids, so a fact may be named by its text."""
        person = self._person
        found = [fact for fact in self._archive.facts.saying(person, [name]) if person.may_change(fact)]
        here = [fact for fact in found if fact.traits and fact.traits.scope in ("", person.project)]
        return here or [self._own(name, kinds)]

    def _own(self, shown_id: str, kinds: Sequence[str]) -> Record:
        record = self._archive.find(shown_id) or self._shown.get((self._person.key, shown_id))
        if not record and not shown_id.startswith(MESSAGE_ID_PREFIX) and shown_id == safe_id(shown_id):
            roles: tuple[Role, ...] = ("user", "assistant")
            asked = [self._inquiry.ask(methodcaller("conclusion", shown_id, role)) for role in roles]
            record = next(filter(None, map(self._inquiry.answer, asked)), None)
            if not record and self._inquiry.degraded:
                raise HonchoError(f"Nothing was deleted, as only Honcho knows that id. {self._inquiry.degraded}")
        # Somebody else's id gets the same answer as one that does not exist.
        if not record or record.kind not in kinds or not self._person.may_change(record):
            raise InputError(f"No {' or '.join(kinds)} of the speaker's has that id. Find one with honcho_search.")
        return own_copies(self._archive, self._person, [record])[0]

    def _check_ending(self, ended: Sequence[Record], text: str) -> None:
        if not self._warrant:
            _refuse_requests(ended)
            return
        if any(map(_is_request, ended)):
            self._warrant.own_sentence(text)
        self._warrant.require_ending([fact.text for fact in ended], [text])

    def _allowed_kind(self, kind: FactKind, text: str, ended: Sequence[Record]) -> tuple[FactKind, str]:
        """With what to tell the model, if that is less than it asked for."""
        if kind == "instruction" and not self._warrant:
            return "profile", _UNCHECKED
        if kind == "profile" and self._warrant and not self._warrant.bears_out(text, [fact.text for fact in ended]):
            return "detail", _NOT_THEIRS
        return kind, ""

    def _allowed_essential(self, call: ConcludeTool, text: str, ended: Sequence[Record]) -> tuple[bool, str]:
        wanted = call.essential
        if wanted is None:
            wanted = any(fact.traits and fact.traits.essential for fact in ended)
        if wanted and not (self._warrant and self._warrant.bears_out(text, [fact.text for fact in ended])):
            return False, _NOT_ESSENTIAL
        return wanted, ""

    def _check_card(self, present: list[str], lines: list[str]) -> None:
        if not self._warrant:
            return
        added = [line for line in lines if fingerprint(line) not in map(fingerprint, present)]
        removed = [line for line in present if fingerprint(line) not in map(fingerprint, lines)]
        if not all(self._warrant.bears_out(line, removed) for line in added):
            raise InputError("A card holds only what the user said, in their words. Save anything else as a detail.")
        self._warrant.require_ending(removed, added)

    def erase(self, records: Sequence[Record]) -> None:
        """Whoever calls this for anything but a host's own note has checked that the person asked."""
        if not self._warrant:
            _refuse_requests(records)
        plan = Plan()
        for record in records:
            plan.include(record)
            self._shown.pop((self._person.key, record.id), None)
        include_dependents(self._archive, plan)
        self._writer.erase(plan, Terms.on(self._route), as_shown=True)
        self._inquiry.deliver(records)


def _refuse_requests(records: Sequence[Record]) -> None:
    if any(map(_is_request, records)):
        raise InputError(
            "Only the user can end a standing request, and this host does not show memory their words. "
            "They can use `memory-honcho forget`, or the page."
        )


def _holds_in(fact: Record, scope: str) -> bool:
    return bool(fact.traits and fact.traits.scope == scope and not fact.outdated)


def _is_request(record: Record) -> bool:
    return bool(record.traits and record.traits.kind == "instruction" and not record.outdated)
