"""The one write path. Each write is one durable transaction: the records, the index, and what Honcho is owed."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from ..base.text import fingerprint
from ..errors import PlanChangedError
from ..model.people import Claim
from ..model.plan import Plan
from ..model.records import ConclusionDeletion, Deletion, Record, Terms, new_id
from ..model.tombstones import NewTombstones, Tombstone, id_mark, summary_id, summary_mark, text_mark
from ..scheduler import Written
from . import bookmarks, chats, counters, expiry, facts, following, learning, owed, records, steps, tidying, tombstones
from .archive import Archive
from .database import BUSY_SECONDS, Connection
from .learning import Learned


@dataclass(frozen=True)
class Turn:
    messages: Sequence[Record]
    began: float  # 0 if that is not known
    claim: Claim | None
    terms: Terms | None
    to_learn: bool


class Copied(NamedTuple):
    added: list[Record]
    forgotten: int  # how many were kept out by a tombstone


@dataclass(frozen=True)
class Writer:
    archive: Archive
    on_write: Callable[[Written], object] = lambda _written: None
    terms_now: Callable[[], Terms | None] = lambda: None  # for what a model has taken its time over

    def add_turn(self, turn: Turn, patience: float = BUSY_SECONDS) -> bool:
        """False if its chat began with another audience. Then nothing is stored."""
        with self._transaction(patience) as db:
            if turn.claim and not self.archive.chats.admit_within(db, turn.claim):
                return False
            added = records.add(db, turn.messages)
            if added:
                facts.link_sources(db, added, turn.began)
            if turn.to_learn:
                learning.enqueue(db, added)
            owed.note(db, added, turn.terms)
        self.on_write(Written(added, owed=bool(turn.terms), is_turn=True, to_learn=turn.to_learn))
        return True

    def keep_worklog(self, worklog: Record, patience: float) -> None:
        with self._transaction(patience) as db:
            steps.keep(db, worklog)

    def claim_chat(self, claim: Claim) -> None:
        """Give a chat its audience, unless it has one."""
        with self._transaction() as db:
            self.archive.chats.admit_within(db, claim)

    def add_records(self, new: Sequence[Record], terms: Terms | None) -> None:
        """A new card, or messages that were said here but came with no turn of ours."""
        with self._transaction() as db:
            added = records.add(db, new)
            owed.note(db, added, terms)
        self.on_write(Written(added, owed=bool(terms)))

    def save_fact(self, fact: Record, replaces: Sequence[Record], terms: Terms | None, *, anew: bool = False) -> Record:
        """Returns it as it is stored. Unless it is saved `anew`, a fact that says the same is confirmed instead."""
        ended = [old for old in replaces if anew or not _say_the_same(old, fact)]
        with self._transaction() as db:
            twin = None if anew else facts.confirm_twin(db, fact)
            added = [] if twin else records.add(db, [fact])
            if added and fact.traits and fact.traits.author == "model":
                facts.await_source(db, fact.id, fact)
            saved = twin or fact
            owed.note(db, added, terms)
            _end(db, ended, saved.id, terms)
        self.on_write(Written(added, owed=bool(terms), removed=bool(ended)))
        return saved

    def amend_fact(self, fact: Record, terms: Terms | None) -> None:
        """Give a stored fact other traits. It keeps its id and its sources."""
        with self._transaction() as db:
            is_restored = any(following.is_step_back(old, fact) for old in tidying.with_ids(db, [fact.id]))
            facts.describe(db, fact)
            owed.note_changed_facts(db, [fact.id], "restored" if is_restored else "record")
        self.on_write(Written(owed=bool(terms)))

    def end_fact(self, fact: Record, terms: Terms | None) -> None:
        """Make it history, with nothing in its place."""
        with self._transaction() as db:
            _end(db, [fact], "", terms)
        self.on_write(Written(owed=bool(terms)))

    def save_learned(self, learned: Learned) -> list[Record] | None:
        """Returns the new facts, or None if anything was erased while the model read. Then nothing is stored."""
        terms = self.terms_now()
        with self._transaction() as db:
            if learning.is_stale(db, learned):
                return None
            added: list[Record] = []
            confirmed = []
            for fact in learned.facts:
                twin = facts.confirm_twin(db, fact)
                if twin:
                    confirmed.append(twin)
                else:
                    added += records.add(db, [fact])
            learning.finish(db, learned, [*confirmed, *added])
            owed.note(db, added, terms)
            owed.note_changed_facts(db, [*learned.ends, *learned.last_days])
            _withdraw(db, [old for old in tidying.with_ids(db, learned.ends) if old.outdated], terms)
            tidying.end_outlived_patterns(db)
            if terms and learned.is_whole:
                owed.note_news(db, "read", (message.id for message in learned.batch.messages))
        self.on_write(Written(added, owed=bool(terms)))
        return added

    def save_tidied(self, results: Sequence[tidying.Result], read: Sequence[Record], revision: int) -> bool:
        """False if anything was erased or changed while the model read. Then nothing is stored."""
        terms = self.terms_now()
        with self._transaction() as db:
            if tidying.is_stale(db, read, revision):
                return False
            added = records.add(db, [result.fact for result in results])
            for result in results:
                tidying.set_aside(db, result)
            tidying.end_outlived_patterns(db)
            owed.note(db, added, terms)
        self.on_write(Written(added, owed=bool(terms)))
        return True

    def take_back(self, ids: Sequence[str], terms: Terms | None, *, as_shown: bool = False) -> None:
        """Erase what a model wrote, here and on the other machines. Only its ids get tombstones, and not its words."""
        deletions = [ConclusionDeletion(fact_id, "") for fact_id in ids]
        self.erase(Plan(ids=list(ids)), terms, deletions, as_shown=as_shown)

    def copy_in(self, copies: Sequence[Record], terms: Terms | None, undated: float | None = None) -> Copied:
        """Records from elsewhere. `undated` is the time of those whose own is unknown."""
        with self._transaction() as db:
            copied = _copy_in(db, [copy for copy in copies if copy.kind != "worklog"], undated)
            owed.note(db, copied.added, terms)
            worklogs, forgotten = steps.copy_in(db, [copy for copy in copies if copy.kind == "worklog"])
        self.on_write(Written(copied.added, owed=bool(terms)))
        return Copied(copied.added + worklogs, copied.forgotten + forgotten)

    def join_twins(self, copied: Sequence[str]) -> None:
        """Make one fact of each of these copies and the fact here that says the same."""
        with self._transaction() as db:
            joined = facts.join_twins(db, set(copied))
            _drop(db, joined)
        self.on_write(Written(removed=bool(joined)))

    def add_titles(self, titles: Mapping[Record, str]) -> None:
        """By a chat's first message. A title is its first summary, and so goes when any of the chat is erased."""
        with self._transaction() as db:
            for first, title in titles.items():
                chats.add_title(db, first, title)

    def download(
        self, copies: Sequence[Record], server: str, remote_ids: Mapping[str, str], superseded: Sequence[str] = ()
    ) -> Copied:
        """Copy in what a server has, and so is not owed. `superseded` are earlier copies of the same."""
        with self._transaction() as db:
            _drop(db, superseded)
            copied = _copy_in(db, copies, None)
            owed.receive(db, server, {one.id: remote_ids.get(one.id, "") for one in copied.added}, imported=True)
        self.on_write(Written(copied.added, removed=bool(superseded)))
        return copied

    def follow(self, told: Sequence[following.Told], terms: Terms) -> None:
        """Take in what other machines have told of facts. A result comes after its grounds."""
        waiting = deque(told)
        while waiting:
            with self._transaction() as db:
                doomed = following.take(db, waiting, partial(_store_learned, db, terms.server))
            if doomed:
                self.take_back(doomed, terms)
        self.on_write(Written([one.copy for one in told if one.copy]))

    def erase(
        self,
        plan: Plan,
        terms: Terms | None = None,
        deletions: Sequence[Deletion] = (),
        *,
        as_shown: bool = False,
        is_news: bool = True,
    ) -> None:
        """Erase for good, and leave tombstones. `deletions` are for Honcho to make, beside those of the plan's facts.

        What rests on an erased message goes too. If the plan lacks any of that and is to go `as_shown`, this raises.
        """
        ids = set(plan.ids)
        with self._transaction() as db:
            unlisted_facts = [fact for fact in facts.resting_on(db, ids) if fact.id not in ids]
            going = [*plan.ids, *(fact.id for fact in unlisted_facts)]
            known_as = list(going)
            if terms:
                known_as += owed.remote_ids(db, terms.server, going).values()
                owed.note(db, deletions, terms)
                owed.note_deletions(db, [*plan.facts, *unlisted_facts], terms, sweep=True)
            delivered_cards = {card.id for card in plan.cards if terms and owed.has_received(db, terms.server, card.id)}

            going_facts = tidying.with_ids(db, going)
            messages = records.remove(db, going)
            unlisted_summaries = learning.summaries_covering(db, messages) - set(plan.summaries)
            if as_shown and (unlisted_facts or unlisted_summaries):
                raise PlanChangedError
            learning.erase_summaries(db, [*plan.summaries, *unlisted_summaries])
            records.erase_former_names(db, plan.whole_people)
            for fact in plan.moved:
                _move(db, fact, terms)
            # After the moves, which write the traits that the plan saw.
            facts.unlink(db, ids)
            tidying.release(db, going_facts)
            for card in plan.cards:
                _keep_rest_of(db, card, terms, is_delivered=card.id in delivered_cards)

            # Honcho builds each summary on the last, so one that has seen a message may hold it for good.
            summaries = map(summary_mark, plan.conversations - plan.whole_conversations)
            known_as += map(summary_id, [*plan.summaries, *unlisted_summaries])
            marks = dict.fromkeys([*plan.tombstones.marks, *map(id_mark, known_as), *summaries])
            tombstones.add(db, replace(plan.tombstones, marks=list(marks)), is_news=is_news)
            if plan.tombstones.all_phrases:
                with_fewer_cues = records.erase_forgotten_cues(db, plan.tombstones.all_phrases)
                owed.note_outdated_spares(db, with_fewer_cues, terms)
            counters.raise_by_one(db, [counters.ERASURES, *plan.tombstones.readers])
            if going or plan.summaries:
                counters.raise_by_one(db, [counters.REMOVALS])
            if terms and not plan.tombstones.phrases:  # No other tombstone can tell what Honcho has inferred from it.
                counters.note_unswept(db, plan.tombstones.readers)
        self.on_write(Written(owed=bool(terms), removed=True))

    def spare(self, marks: Sequence[Tombstone]) -> None:
        """Let in the records that these name, though a tombstone covers them."""
        with self._transaction() as db:
            tombstones.spare(db, marks)

    def drop(self, ids: Sequence[str]) -> None:
        """Remove records that nobody asked to forget. They leave no tombstone, and the facts from them stay."""
        with self._transaction() as db:
            _drop(db, ids)
        self.on_write(Written(removed=bool(ids)))

    def owe(self, deletions: Sequence[Deletion], terms: Terms) -> None:
        with self._transaction() as db:
            owed.note(db, deletions, terms)
        self.on_write(Written(owed=True))

    def rename(self, old: str, new: str, cards: Sequence[Record], terms: Terms | None) -> None:
        """Move a person's memory to another name. `cards` has the one that they are to have there, if any."""
        with self.archive.database.transaction() as db:
            records.rename(db, old, new)
            added = records.add(db, cards)
            owed.note(db, added, terms)
        self.on_write(Written(added, owed=bool(terms)))

    def rename_project(self, old: str, new: str) -> None:
        """Other machines are not told, since their folders keep the old name."""
        with self.archive.database.transaction() as db:
            records.rename_project(db, old, new)

    def _transaction(self, patience: float = BUSY_SECONDS) -> AbstractContextManager[Connection]:
        return self.archive.database.transaction(patience=patience, small_steps=True)


def _say_the_same(old: Record, new: Record) -> bool:
    in_one_project = old.traits and new.traits and old.traits.scope == new.traits.scope
    return bool(in_one_project) and fingerprint(old.text) == fingerprint(new.text)


def _end(db: Connection, ended: Sequence[Record], successor: str, terms: Terms | None) -> None:
    if not ended:
        return
    facts.end(db, [fact.id for fact in ended], successor)
    tidying.end_outlived_patterns(db)
    only_in_honcho = [text_mark(fact) for fact in ended if not fact.traits]
    if only_in_honcho:
        tombstones.add(db, NewTombstones(texts=only_in_honcho))
        counters.raise_by_one(db, [counters.ERASURES])
    _withdraw(db, ended, terms)


def _withdraw(db: Connection, ended: Sequence[Record], terms: Terms | None) -> None:
    """Honcho keeps no history, and would go on giving an ended fact as true. What it only holds, it may keep."""
    if terms:
        held = owed.for_machines(db, (fact.id for fact in ended))
        owed.note_deletions(db, [fact for fact in ended if fact.id not in held], terms, sweep=False)


def _copy_in(db: Connection, copies: Sequence[Record], undated: float | None) -> Copied:
    """A copy may hold what has been forgotten under another id, so it has to pass every tombstone."""
    new = records.missing(db, copies)
    kept = tombstones.survivors(db, new, undated)
    unsupported = {fact.id for fact in facts.unsupported(db, kept)}
    kept = [facts.less_forgotten_cues(db, record, undated) for record in kept if record.id not in unsupported]
    kept = tidying.well_grounded(db, kept)
    added = records.add(db, kept, are_copies=True)
    tidying.release(db, set(new).difference(kept))
    bookmarks.settle_read(db, (record.id for record in added))
    return Copied(added, len(new) - len(kept))


def _store_learned(db: Connection, server: str, copy: Record) -> None:
    """What another machine has learned, in place of any earlier copy."""
    records.remove(db, [copy.id])
    records.add(db, [facts.less_forgotten_cues(db, copy)], are_copies=True)
    owed.receive(db, server, {copy.id: copy.id}, imported=True)
    tidying.note_read(db, [copy])  # It counts as new only where it was learned, so one machine pays to tidy it.


def _drop(db: Connection, ids: Sequence[str]) -> None:
    if ids:
        expiry.note_dropped(db, ids)
        messages = records.remove(db, ids)
        learning.erase_summaries(db, learning.summaries_covering(db, messages))
        counters.raise_by_one(db, [counters.REMOVALS])


def _move(db: Connection, fact: Record, terms: Terms | None) -> None:
    """Honcho cannot move a conclusion to another session, so there it is deleted and made anew."""
    before = records.move(db, fact)
    owed.note_changed_facts(db, [fact.id])
    if owed.for_machines(db, [fact.id]):
        owed.note_outdated_spares(db, [fact.id], terms)
    elif terms and before and before.conversation != fact.conversation and not fact.outdated:
        owed.note_deletions(db, [before], terms, sweep=False)
        owed.note(db, [fact], terms)


def _keep_rest_of(db: Connection, card: Record, terms: Terms | None, *, is_delivered: bool) -> None:
    added = records.add(db, [replace(card, id=new_id("card"))])
    if terms and is_delivered:  # A sweep takes the same lines off Honcho's card, which may have more than ours.
        owed.receive(db, terms.server, {rest.id: "" for rest in added}, imported=False)
    else:
        owed.note(db, added, terms)
