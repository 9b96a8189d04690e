"""Facts, as the operator writes and reads them, and the undoing of what was written."""

from collections.abc import Iterable, Sequence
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

_CHANGEABLE = ("kind", "scope", "until", "author", "essential", "ended_at", "replaced_by")


@dataclass(frozen=True)
class Detail:
    record: Record
    source: Record | None  # the message that a fact came from
    around: list[Record]  # a message, or a fact's source, among its neighbours
    replaced: list[Record]
    replaced_by: Record | None
    items: list[Record]  # those that came from a message
    grounds: list[Record]  # the facts that tidying made it from, down to those with the person's words


class Provenance(NamedTuple):
    item: Record
    source: Record | None
    replaced: list[Record]


def version_of(fact: Record) -> str:
    """Changes whenever the fact does. A change of kind keeps the id, so the id alone cannot tell."""
    traits = fact.traits or Traits()
    return digest(fact.id, traits.kind, traits.scope, traits.until, repr((traits.ended_at, traits.essential)))


class Change(NamedTuple):
    """What became of one fact. It has none of its words, so it keeps nothing that is erased later."""

    fact_id: str
    before: Traits | None  # None if the change made it
    after: str  # its version


class Notes:
    def __init__(self, writer: Writer, configuration: Configuration) -> None:
        self._writer = writer
        self._configuration = configuration
        self._archive = writer.archive
        self._before: dict[str, Traits | None] = {}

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
        only_new: bool = False,
    ) -> Record:
        """Save a fact. Whatever is not given is as in the fact that it replaces, or else the operator's profile.

        With `group`, a conversation, all who are in it may read the fact. A sentence that is known already gets
        these traits, or with `only_new` is refused.
        """
        if len(text) > MAX_FACT_CHARS:
            raise InputError(f"A note holds up to {MAX_FACT_CHARS:,} characters. Shorten it, or make it several.")
        call = ConcludeTool.parse({"conclusion": text.strip() or " ", "kind": kind, "until": until})
        settings, old = self._configuration.settings, [self._current_fact(record_id) for record_id in replaces]
        text = clean(text, settings)
        if not text:
            raise InputError("Give the note as a sentence.")
        owner = peer_named(peer, settings) or (old[0].person if old else settings.peer_name)
        if owner == settings.ai_peer or any(one.person != owner for one in old):
            raise InputError("A note is for one person, who is not the assistant, and replaces only their facts.")
        person = Person(owner, settings.ai_peer, conversation_of(owner, settings), private=True)
        if group:
            person = person_of(Reader(group, group=True), self._archive, settings, speaker=owner)
        record = person.record(new_id("conclusion"), "conclusion", "user", text)
        if old:  # It keeps the readers of what it corrects.
            record = replace(old[0], id=record.id, text=text, at=record.at, outdated=False)
        earlier = record.traits or Traits()
        was_over = bool(old) and old[0].outdated
        same = [fact for fact in self._archive.facts.saying(person, [text]) if not fact.outdated]
        if essential is None:
            essential = any(fact.traits and fact.traits.essential for fact in [*old, *same])
        traits = Traits(
            call.kind or earlier.kind,
            earlier.scope if project is None else self._as_known(project.strip()),
            earlier.until if until is None and not was_over else call.until or "",
            "operator",
            essential=essential,
        )
        self._refuse_if_never_given(record, traits, earlier)
        twins = [twin for twin in self._twins(replace(record, traits=traits)) if twin not in old]
        if twins and only_new:
            raise InputError(f"“{twins[0].text}” is known already, so nothing was saved. Edit that one instead.")
        terms = Terms.on(self._configuration.route)
        self._note_traits([*old, *same, *twins])
        is_moved = len(old) == 1 and text == old[0].text and traits.scope != earlier.scope and not was_over
        if is_moved and not twins:
            changes = {name: getattr(traits, name) for name in ("kind", "scope", "until", "author", "essential")}
            moved = replace(old[0], traits=replace(earlier, **changes))
            self._writer.amend_fact(moved, terms)
            return moved
        # "Jose" put right as "José" would pass for the same thing said again.
        respelt = any(text != one.text and fingerprint(text) == fingerprint(one.text) for one in old)
        saved = self._writer.save_fact(replace(record, traits=traits), old, terms, anew=respelt)
        if saved.id == record.id:
            self._before[saved.id] = None
        return saved

    def _as_known(self, project: str) -> str:
        """“Shop” means `shop`, unless there is a project of just that name."""
        projects = self._archive.inventory.projects(None, -1) if project else []
        if project in projects:
            return project
        return next((known for known in projects if known.casefold() == project.casefold()), project)

    def _refuse_if_never_given(self, fact: Record, traits: Traits, earlier: Traits) -> None:
        if traits.kind == "instruction" and (fact.audience, fact.role) != ("private", "user"):
            raise InputError("Only a person's one-to-one memory can hold a standing request.")
        if "" < traits.until < today():
            raise InputError("That last day has passed, so this would never be given. Choose a later one.")
        if traits.scope not in ("", earlier.scope) and fact.audience == "shared":
            raise InputError("A group's chat is in no project, so this would never be given. Leave the project out.")

    def end(self, record_id: str) -> None:
        """Make a fact history, with nothing in its place."""
        fact = self._current_fact(record_id)
        self._note_traits([fact])
        self._writer.end_fact(fact, Terms.on(self._configuration.route))

    def resume(self, record_id: str) -> Record:
        """Bring back a fact that was ended."""
        fact = self._record(record_id)
        traits = fact.traits
        if not traits or traits.ended_at is None or traits.replaced_by or traits.set_aside or traits.form:
            raise InputError(f"{record_id} is not a fact that was ended with nothing in its place.")
        if "" < traits.until < today():
            raise InputError("Its last day has passed. Add it anew.")
        if self._twins(fact):
            raise InputError("A current fact says the same already.")
        self._note_traits([fact])
        resumed = self._restore(fact, replace(traits, ended_at=None))
        self._before.setdefault(resumed.id, None)
        return resumed

    def changes(self) -> list[Change]:
        """All that this use of `memory.admin` has done to facts, for `undo`."""
        changes = []
        for fact in self._archive.inventory.with_ids(self._before):
            before = self._before[fact.id]
            if before != _without_words(fact):
                changes.append(Change(fact.id, before, version_of(fact)))
        return changes

    def undo(self, changes: Sequence[Change]) -> None:
        """Put the facts back as they were. If any has changed again, none is touched."""
        facts = {fact.id: fact for fact in self._archive.inventory.with_ids(one.fact_id for one in changes)}
        for change in changes:
            fact = facts.get(change.fact_id)
            if not fact or version_of(fact) != change.after:
                raise InputError("A fact has been changed or erased since, so nothing was undone.")
            comes_back = change.before and change.before.ended_at is None
            if comes_back and any(twin.id not in facts for twin in self._twins(replace(fact, traits=change.before))):
                raise InputError(f"“{fact.text}” has been saved again since, so nothing was undone.")
        terms = Terms.on(self._configuration.route)
        made = [facts[change.fact_id] for change in changes if not change.before]
        if terms:  # Other machines may have them by now, and have to be told.
            for fact in made:
                self._writer.end_fact(fact, terms)
        elif made:
            self._writer.drop([fact.id for fact in made])
        for change in changes:
            if change.before:
                self._restore(facts[change.fact_id], change.before)

    def _note_traits(self, facts: Iterable[Record]) -> None:
        """Before a write. A pattern ends with any fact that it was inferred from, so those are noted too."""
        for fact in (*facts, *self._archive.inventory.patterns()):
            self._before.setdefault(fact.id, _without_words(fact))

    def _restore(self, fact: Record, earlier: Traits) -> Record:
        now = fact.traits or Traits()
        traits = replace(now, **{name: getattr(earlier, name) for name in _CHANGEABLE})
        restored = replace(fact, traits=traits, outdated=traits.ended_at is not None)
        terms = Terms.on(self._configuration.route)
        comes_back = now.ended_at is not None and traits.ended_at is None
        # Honcho has deleted it. What was learned, it only holds for the other machines.
        if comes_back and terms and traits.author != "learner":
            return self._writer.save_fact(replace(restored, id=new_id("conclusion")), [], terms, anew=True)
        self._writer.amend_fact(restored, terms)
        return restored

    def facts(self, peer: str | None = None, *, history: bool = False) -> list[Record]:
        """Everybody's current facts, or one person's; the most recently confirmed first."""
        facts = self._archive.facts.all(peer_named(peer, self._configuration.settings))
        return [fact for fact in facts if history or not fact.outdated]

    def detail(self, record_id: str) -> Detail:
        """A fact with its source and history, or a message among its neighbours."""
        facts = self._archive.facts
        record = self._record(record_id)
        traits = record.traits or Traits()
        source = self._archive.find(traits.source) if traits.source else None
        successor = self._archive.find(traits.replaced_by) if traits.replaced_by else None
        return Detail(
            record,
            source,
            around=facts.annotate(self._archive.chats.around((source or record).id, NEIGHBOURS)),
            replaced=facts.replaced_by([record.id]),
            replaced_by=facts.annotate([successor])[0] if successor else None,
            items=facts.from_messages([record.id]),
            grounds=self._archive.tidying.chain(record),
        )

    def provenance(self, items: Sequence[Record]) -> list[Provenance]:
        said = self._archive.inventory.with_ids(fact.traits.source for fact in items if fact.traits)
        sources = {message.id: message for message in said}
        replaced = self._archive.facts.replaced_by(fact.id for fact in items)
        return [
            Provenance(
                fact,
                sources.get((fact.traits or Traits()).source),
                [old for old in replaced if old.traits and old.traits.replaced_by == fact.id],
            )
            for fact in items
        ]

    def latest(self, record_id: str) -> Record | None:
        """A fact as it stands now, after any number of corrections. None if it has been ended or erased."""
        seen = set()
        while record_id not in seen:
            seen.add(record_id)
            found = self._archive.find(record_id)
            fact = self._archive.facts.with_traits([found])[0] if found else None
            if not (fact and fact.traits):
                return None
            if fact.traits.ended_at is None:
                return fact
            record_id = fact.traits.replaced_by
        return None

    def _twins(self, fact: Record) -> list[Record]:
        """The current facts that say the same, to the same readers and in the same project."""
        scope = (fact.traits or Traits()).scope
        person = Person(fact.person, "", fact.conversation, private=fact.audience == "private")
        same = self._archive.facts.saying(person, [fact.text])
        return [one for one in same if one.traits and one.traits.scope == scope and not one.outdated]

    def _record(self, record_id: str) -> Record:
        record = self._archive.find(safe_id(record_id))
        if not record:
            raise InputError(f"Nothing has the id {record_id}. `memory-honcho show facts` and `search` show ids.")
        return self._archive.facts.annotate([record])[0]

    def _current_fact(self, record_id: str) -> Record:
        record = self._record(record_id)
        if not record.traits or record.audience == "sealed":
            raise InputError(f"{record_id} is not a fact that can be replaced. `memory-honcho show facts` lists them.")
        if record.traits.ended_at is not None:
            raise InputError(f"{record_id} has been changed or ended since. `memory-honcho show {record_id}` says how.")
        return record


def _without_words(fact: Record) -> Traits:
    return replace(fact.traits or Traits(), quote="", cues=())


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
