"""Items, as the operator writes and reads them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...base.clock import today
from ...base.text import digest, fingerprint, safe_id
from ...cleaning import clean
from ...errors import InputError
from ...importers.facts import conversation_of
from ...model.people import Person, peer_named
from ...model.records import MAX_FACT_CHARS, Record, Terms, Traits, new_id
from ...settings.definitions import Settings
from ...settings.sources import Configuration
from ...store.archive import Archive
from ...store.inventory import Among, Reader
from ...store.writer import Writer
from ...tool_schemas import ConcludeTool

NEIGHBOURS = 3

MAX_CHATS_TRIED = 20


@dataclass(frozen=True)
class Detail:
    record: Record
    source: Record | None  # the message that an item came from
    around: list[Record]  # a message, or an item's source, among its neighbours
    replaced: list[Record]
    replaced_by: Record | None
    items: list[Record]  # those that came from a message
    grounds: list[Record]  # the facts that tidying made it from, down to those with the person's words


class Provenance(NamedTuple):
    item: Record
    source: Record | None
    replaced: list[Record]


def version_of(item: Record) -> str:
    """Changes whenever the item does. A change of kind keeps the id, so the id alone cannot tell."""
    traits = item.traits or Traits()
    return digest(item.id, traits.kind, traits.scope, traits.until, repr((traits.ended_at, traits.essential)))


class Notes:
    def __init__(
        self,
        writer: Writer,
        configuration: Configuration,
    ) -> None:
        self._writer = writer
        self._configuration = configuration
        self._archive = writer.archive

    def note(
        self,
        text: str,
        *,
        kind: str | None = None,
        project: str | None = None,
        until: str | None = None,
        essential: bool | None = None,
        replaces: Sequence[str] = (),
        peer: str | None = None,
        group: str | None = None,
    ) -> Record:
        """Save an item. Whatever is not given is as in the item that it replaces, or else the operator's profile.

        With `group`, a conversation, all who are in it may read the item.
        """
        if len(text) > MAX_FACT_CHARS:
            raise InputError(f"A note holds up to {MAX_FACT_CHARS:,} characters. Shorten it, or make it several.")
        call = ConcludeTool.parse({"conclusion": text.strip() or " ", "kind": kind, "until": until})
        settings, old = self._configuration.settings, [self._item(record_id) for record_id in replaces]
        if not (text := clean(text, settings)):
            raise InputError("Give the note as a sentence.")
        owner = peer_named(peer, self._configuration.settings) or (old[0].person if old else settings.peer_name)
        if owner == settings.ai_peer or any(item.person != owner for item in old):
            raise InputError("A note is for one person, who is not the assistant, and replaces only their items.")
        person = Person(owner, settings.ai_peer, conversation_of(owner, settings), private=True)
        if group:
            person = person_of(Reader(group, group=True), self._archive, settings, speaker=owner)
        record = person.record(new_id("conclusion"), "conclusion", "user", text)
        if old:  # It keeps the readers of what it corrects.
            record = replace(old[0], id=record.id, text=text, at=record.at, outdated=False)
        earlier = record.traits or Traits()
        was_over = bool(old) and old[0].outdated
        if essential is None:
            same = [fact for fact in self._archive.facts.saying(person, [text]) if not fact.outdated]
            essential = any(fact.traits and fact.traits.essential for fact in [*old, *same])
        traits = Traits(
            call.kind or earlier.kind,
            earlier.scope if project is None else project.strip(),
            earlier.until if until is None and not was_over else call.until or "",
            "operator",
            essential=essential,
        )
        if traits.kind == "instruction" and (record.audience, record.role) != ("private", "user"):
            raise InputError("Only a person's one-to-one memory can hold a standing request.")
        is_moved = len(old) == 1 and text == old[0].text and traits.scope != earlier.scope and not was_over
        if is_moved and not self._is_known(replace(record, traits=traits)):
            changes = {name: getattr(traits, name) for name in ("kind", "scope", "until", "author", "essential")}
            moved = replace(old[0], traits=replace(earlier, **changes))
            self._writer.amend_fact(moved, Terms.on(self._configuration.route))
            return moved
        # "Jose" put right as "José" would pass for the same thing said again.
        respelt = any(text != one.text and fingerprint(text) == fingerprint(one.text) for one in old)
        return self._writer.save_fact(
            replace(record, traits=traits), old, Terms.on(self._configuration.route), anew=respelt
        )

    def end(self, record_id: str) -> None:
        """Make an item history, with nothing in its place."""
        self._writer.end_fact(self._item(record_id), Terms.on(self._configuration.route))

    def resume(self, record_id: str) -> Record:
        """Undo `end`."""
        fact = self._record(record_id)
        traits = fact.traits
        if not traits or traits.ended_at is None or traits.replaced_by or traits.set_aside or traits.form:
            raise InputError(f"{record_id} is not a fact that was ended with nothing in its place.")
        if "" < traits.until < today():
            raise InputError("Its last day has passed. Add it anew.")
        if self._is_known(fact):
            raise InputError("A current fact says the same already.")
        fact = replace(fact, traits=replace(traits, ended_at=None), outdated=False)
        terms = Terms.on(self._configuration.route)
        if terms and traits.author != "learner":  # Honcho has deleted it, and to other machines an ending is final.
            return self._writer.save_fact(replace(fact, id=new_id("conclusion")), [], terms)
        self._writer.amend_fact(fact, terms)
        return fact

    def facts(self, peer: str | None = None, *, history: bool = False) -> list[Record]:
        """Everybody's current items, or one person's; the most recently confirmed first."""
        return [
            item
            for item in self._archive.facts.all(peer_named(peer, self._configuration.settings))
            if history or not item.outdated
        ]

    def detail(self, record_id: str) -> Detail:
        """An item with its source and history, or a message among its neighbours."""
        items, record = self._archive.facts, self._record(record_id)
        traits = record.traits or Traits()
        source, successor = (self._archive.find(one) if one else None for one in (traits.source, traits.replaced_by))
        around = items.annotate(self._archive.chats.around((source or record).id, NEIGHBOURS))
        replaced_by = items.annotate([successor])[0] if successor else None
        replaced, drawn = items.replaced_by([record.id]), items.from_messages([record.id])
        return Detail(record, source, around, replaced, replaced_by, drawn, self._archive.tidying.chain(record))

    def provenance(self, items: Sequence[Record]) -> list[Provenance]:
        sources = {message.id: message for message in self._archive.inventory.sources_of(items)}
        replaced = self._archive.facts.replaced_by(item.id for item in items)
        return [
            Provenance(
                item,
                sources.get((item.traits or Traits()).source),
                [old for old in replaced if old.traits and old.traits.replaced_by == item.id],
            )
            for item in items
        ]

    def latest(self, record_id: str) -> Record | None:
        """An item as it stands now, after any number of corrections. None if it has been ended or erased."""
        seen = set()
        while record_id not in seen and (found := self._archive.find(record_id)):
            seen.add(record_id)
            [item] = self._archive.facts.with_traits([found])
            if not item.traits or item.traits.ended_at is None:
                return item if item.traits else None
            record_id = item.traits.replaced_by
        return None

    def _is_known(self, fact: Record) -> bool:
        """Whether a current fact says the same, to the same readers and in the same project."""
        scope = (fact.traits or Traits()).scope
        person = Person(fact.person, "", fact.conversation, private=fact.audience == "private")
        same = self._archive.facts.saying(person, [fact.text])
        return any(one.traits and one.traits.scope == scope and not one.outdated for one in same)

    def _record(self, record_id: str) -> Record:
        if not (record := self._archive.find(safe_id(record_id))):
            raise InputError(f"Nothing has the id {record_id}. `memory-honcho show facts` and `search` show ids.")
        return self._archive.facts.annotate([record])[0]

    def _item(self, record_id: str) -> Record:
        if not (record := self._record(record_id)).traits or record.audience == "sealed":
            raise InputError(f"{record_id} is not an item that can be replaced. `memory-honcho show facts` lists them.")
        if record.traits and record.traits.ended_at is not None:
            raise InputError(f"{record_id} has been changed or ended since. `memory-honcho show {record_id}` says how.")
        return record


def person_of(reader: Reader, archive: Archive, settings: Settings, project: str = "", speaker: str = "") -> Person:
    """A person, or somebody in a group, as they would be in their latest chat."""
    inventory = archive.inventory
    if reader.group:
        chats = inventory.conversations(Among(conversation=reader.name))
        if not any(chat.audience == "shared" for chat in chats):
            raise InputError(f"There is no group {reader.name}. `memory-honcho show conversations` lists them.")
        speaker = speaker or inventory.messages(Among(conversation=reader.name), 1)[0].person
        return Person(speaker, settings.ai_peer, reader.name, private=False)
    peer = peer_named(reader.name, settings) or settings.peer_name
    chats = inventory.conversations(Among(peer, project), limit=MAX_CHATS_TRIED)
    conversation = next((chat.conversation for chat in chats if chat.audience == "private"), "")
    conversation = conversation or conversation_of(peer, settings)
    return Person(peer, settings.ai_peer, conversation, True, peer == settings.peer_name, project=project)
