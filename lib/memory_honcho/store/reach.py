"""How far an erasure reaches in the archive: what rests on its messages, and what another's tombstones cover."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from ..model.phrases import Matcher
from ..model.plan import Plan
from ..model.records import Record
from ..model.steps import SUMMARY_TURN, worklog_id
from ..model.tombstones import Sieve, Tombstone, id_mark
from .archive import Archive


def covered(
    archive: Archive,
    stones: Sequence[Tombstone],
    server: str,
    *,
    after: int = 0,
    spared: Callable[[list[str]], Collection[str]] = lambda _ids: (),
) -> tuple[Plan, Plan]:
    """What they name by id, and what else they cover. Only rows `after` are looked at, and the `spared` stay."""
    named = Plan()
    others = Plan()
    sieve = Sieve.of(stones)
    marks = {stone.mark for stone in stones}
    facts = []
    erased_sources: set[str] = set()  # which may never have been on this machine
    for page in map(archive.inventory.with_ids, archive.tombstones.suspects(stones, after)):
        remote_ids = archive.owed.remote_ids(server, (record.id for record in page))
        kept = set(sieve.survivors(page))
        for record in page:
            sources = record.traits.sources if record.traits else ()
            erased_sources.update(source for source in sources if id_mark(source) in marks)
            if any(id_mark(name) in marks for name in (record.id, remote_ids.get(record.id)) if name):
                named.include(record, ())
            elif record in kept or spared([record.id]) or _is_spared(archive, sieve, record):
                continue
            elif record.traits:
                facts.append(record)
            else:
                others.include(record, ())
                if record.kind == "card":
                    others.cards.append(_rest_of(record, sieve))
    if not after:
        _include_worklogs(archive, sieve, others)
    going = {*named.ids, *others.ids, *erased_sources}
    for fact in facts:
        moved = on_next_source(archive, fact, going)
        if moved and sieve.survivors([moved]):
            others.moved.append(moved)
        else:
            others.include(fact, ())
    include_dependents(archive, others, going)
    return named, others


def _include_worklogs(archive: Archive, sieve: Sieve, plan: Plan) -> None:
    for worklog in archive.worklogs.all():
        if not sieve.survivors([worklog]):
            plan.include(worklog, ())


def _is_spared(archive: Archive, sieve: Sieve, record: Record) -> bool:
    """By a mark that arrived before the tombstone that it answers."""
    needed = sieve.sparing([record]).get(record.id)
    return bool(needed) and not archive.tombstones.lacking(needed or ())


def _rest_of(card: Record, sieve: Sieve) -> Record:
    lines = sieve.survivors([replace(card, text=line) for line in card.text.splitlines()])
    rest = replace(card, text="\n".join(line.text for line in lines))
    return rest if sieve.survivors([rest]) else replace(card, text="")


def on_next_source(archive: Archive, fact: Record, going: Collection[str]) -> Record | None:
    """The fact in the chat of the first of its sources that stays. None if none does."""
    for name in fact.traits.sources if fact.traits else ():
        source = None if name in going else archive.find(name)
        if source:
            fact = replace(fact, conversation=source.conversation, session=source.session, audience=source.audience)
            return replace(fact, at=source.at, project=source.project)
    return None


def _include_folded(archive: Archive, plan: Plan, going: set[str]) -> None:
    """A result that goes for its own sake takes the facts that it stands for, or they would say it again."""
    results = [fact for fact in plan.facts if fact.traits and fact.traits.grounds]
    resting = archive.facts.resting_on(going) if results else []
    causes = going | {fact.id for fact in (*resting, *plan.moved)}
    chosen = [fact for fact in results if fact.traits and causes.isdisjoint(fact.traits.grounds)]
    while chosen:
        replaced = archive.facts.replaced_by(fact.id for fact in chosen)
        chosen = [fact for fact in replaced if fact.traits and fact.traits.set_aside and fact.id not in going]
        for fact in chosen:
            plan.include(fact)
            going.add(fact.id)


def _include_moves(archive: Archive, plan: Plan, going: set[str]) -> None:
    # The host still has the message, and would retell it when it next compacts that chat.
    plan.tombstones.marks += [id_mark(worklog_id(chat, SUMMARY_TURN)) for _, chat in sorted(plan.chats) if chat]
    settled = going | {fact.id for fact in plan.moved}
    for fact in archive.facts.from_messages(going):
        if fact.id not in settled and fact.traits and fact.traits.source in going:
            moved = on_next_source(archive, fact, going)
            if moved:
                plan.moved.append(moved)
    # A fact that moves may lose readers, whom a result would go on telling.
    for result in archive.facts.resting_on({fact.id for fact in plan.moved}):
        if result.id not in going:
            plan.include(result)
            going.add(result.id)
    plan.moved = [fact for fact in plan.moved if fact.id not in going]


def _show_cues(archive: Archive, plan: Plan, going: set[str]) -> None:
    """A phrase that only a cue holds takes that cue, and leaves its fact."""
    stones = plan.tombstones
    matcher = Matcher(stones.all_phrases)
    for fact in archive.facts.all() if stones.all_phrases else ():
        if fact.traits and fact.id not in going and (stones.until is None or fact.at <= stones.until):
            for cue in filter(matcher.matches, fact.traits.cues):
                plan.show_cue(fact, cue)


def include_dependents(archive: Archive, plan: Plan, also_going: Collection[str] = ()) -> None:
    """A message takes with it its turn's steps, its chat's summary, and each fact that has no other source."""
    going = {*plan.ids, *also_going}
    _include_folded(archive, plan, going)
    for fact in archive.facts.resting_on(going):
        if fact.id not in going:
            plan.include(fact)
            going.add(fact.id)
    for worklog in archive.worklogs.of_messages(going):
        if worklog.id not in going:
            plan.include(worklog)
    _include_moves(archive, plan, going)
    _show_cues(archive, plan, going)
    for summary in archive.learning.summaries() if plan.chats else ():
        if (summary.conversation, summary.session) in plan.chats and summary.id not in plan.summaries:
            plan.include(summary)
