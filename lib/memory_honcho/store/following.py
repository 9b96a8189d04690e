"""Brings facts into line with what other machines tell of them, so that all end up the same in any order.

That tidying has set a fact aside is told only of the result, so an undo is just an erasure. A result that clashes with
an earlier one, or with a change to one of its grounds, is undone by whichever machine notices.
"""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from ..model.records import Record, Traits
from . import facts, owed, tidying, tombstones
from .database import Connection
from .tidying import Result, traits_of


class Told(NamedTuple):
    id: str
    traits: Traits
    sets_aside: Mapping[str, str]  # how, by the id of each ground
    is_restored: bool
    copy: Record | None = None  # with its words and its chat, if it is new here or to replace ours


def own_traits(fact: Record) -> Traits:
    """As they would be if no result had set it aside."""
    traits = traits_of(fact)
    if traits.set_aside and traits.replaced_by:
        return replace(traits, ended_at=None, replaced_by="", set_aside="")
    return traits


def _weight(traits: Traits) -> tuple[bool, bool]:
    return traits.ended_at is not None, traits.author == "operator"


def merged(earlier: Traits, later: Traits, *, is_restored: bool = False) -> Traits:
    """The last word holds. But only a restoration takes back an end, or what the operator has decided."""
    chosen = later if is_restored else max(later, earlier, key=_weight)
    sources = list(dict.fromkeys([*earlier.sources, *later.sources])) or [""]
    essential = chosen.essential
    if chosen.author == "learner" and not is_restored:
        essential = earlier.essential or later.essential
    run = min(earlier.run, later.run)
    return replace(chosen, source=sources[0], more_sources=tuple(sources[1:]), essential=essential, run=run)


def is_step_back(old: Record, new: Record) -> bool:
    """Whether the other machines would pass over this change, unless they are told that it is a restoration."""
    return _weight(own_traits(new)) < _weight(own_traits(old))


def take(db: Connection, waiting: deque[Told], store: Callable[[Record], object]) -> list[str]:
    """Follow each in turn. Stops before one that needs facts to be erased first, and returns their ids."""
    restored_here = owed.untold(db, "restored")
    changed_here = owed.untold(db, "record") | restored_here
    while waiting:
        told = waiting[0]
        ours = _find(db, told.id)
        if ours and told.id in changed_here:  # The others will hear of that after this.
            told = told._replace(traits=merged(told.traits, own_traits(ours), is_restored=told.id in restored_here))
        elif ours:
            told = told._replace(traits=merged(own_traits(ours), told.traits, is_restored=told.is_restored))
        doomed = [] if tombstones.erased_ids(db, [told.id]) else _take(db, told, ours, store)
        if doomed:
            return doomed
        waiting.popleft()
    tidying.end_outlived_patterns(db)
    return []


def _take(db: Connection, told: Told, ours: Record | None, store: Callable[[Record], object]) -> list[str]:
    copy = told.copy if told.copy and _is_better(db, told.copy, ours) else None
    fact = copy or ours
    if not fact:
        return []
    traits = told.traits
    fact = replace(fact, traits=replace(traits, cues=traits_of(fact).cues, quote=""))

    if copy and _is_forgotten(db, fact):
        # One that was also said elsewhere may yet be moved there, by a machine that has that message.
        may_move = traits.more_sources and not traits.grounds
        return [] if ours or may_move else [told.id]
    if not tidying.well_grounded(db, [fact]):
        return []
    doomed = _clashes(db, fact, told.sets_aside)
    if ours:
        doomed += _outdated_results(db, ours, fact)
    if doomed:
        return doomed

    if ours and traits_of(ours).set_aside and traits.ended_at is None:
        aside = {name: getattr(ours.traits, name) for name in ("ended_at", "replaced_by", "set_aside")}
        fact = replace(fact, traits=replace(traits_of(fact), **aside))
    if copy:
        store(fact)
    elif ours and _gist(ours) != _gist(fact):
        facts.describe(db, fact)
    _set_aside(db, fact, told.sets_aside)
    return []


def _find(db: Connection, fact_id: str) -> Record | None:
    return next(iter(tidying.with_ids(db, [fact_id])), None)


def _gist(fact: Record) -> tuple[Traits, set[str]]:
    traits = traits_of(fact)
    return replace(traits, source="", more_sources=(), quote=""), set(traits.sources)


def _is_better(db: Connection, copy: Record, ours: Record | None) -> bool:
    """Two runs may word one result differently, and a fact moves to its next source when the first is erased."""
    if not ours or traits_of(copy).run < traits_of(ours).run:
        return True
    return copy.at != ours.at and not tombstones.erased_ids(db, [traits_of(copy).source])


def _is_forgotten(db: Connection, fact: Record) -> bool:
    traits = traits_of(fact)
    if traits.rests_on_grounds and tombstones.erased_ids(db, traits.grounds):
        return True
    return bool(facts.unsupported(db, [fact])) or not tombstones.survivors(db, [fact])


def _clashes(db: Connection, result: Record, sets_aside: Mapping[str, str]) -> list[str]:
    """The results to undo, before this one can set those facts aside. It may be itself."""
    losers = []
    for ground in tidying.with_ids(db, sets_aside):
        traits = traits_of(ground)
        rival = _find(db, traits.replaced_by) if traits.set_aside else None
        if _has_outgrown(own_traits(ground), result):
            losers.append(result)
        elif rival and rival.id != result.id:
            losers.append(max(result, rival, key=_seniority))
    ids = _undoable(losers)
    return [result.id] if result.id in ids else ids


def _outdated_results(db: Connection, ours: Record, revised: Record) -> list[str]:
    if ours.at != revised.at:  # It may lose readers, whom a result would go on telling.
        return [result.id for result in facts.resting_on(db, [ours.id])]
    result = _find(db, traits_of(ours).replaced_by) if traits_of(ours).set_aside else None
    return _undoable([result]) if result and _has_outgrown(traits_of(revised), result) else []


def _has_outgrown(ground: Traits, result: Record) -> bool:
    """Whether it has changed in a way that the run did not see."""
    made = traits_of(result)
    ends_sooner = "" < ground.until < (made.until or "9999") and made.form != "settle"
    is_essential = ground.essential and not made.essential
    return ground.ended_at is not None or ground.author == "operator" or ends_sooner or is_essential


def _seniority(result: Record) -> tuple[bool, float, str]:
    return traits_of(result).author != "operator", traits_of(result).run, result.id


def _undoable(results: list[Record]) -> list[str]:
    return [result.id for result in results if traits_of(result).author != "operator"]


def _set_aside(db: Connection, result: Record, sets_aside: Mapping[str, str]) -> None:
    grounds = tidying.with_ids(db, sets_aside)
    free = [one for one in grounds if traits_of(one).ended_at is None or traits_of(one).replaced_by == result.id]
    folds = [one for one in free if sets_aside[one.id] == "folded"]
    if free:
        tidying.set_aside(db, Result(result, folds, [one for one in free if one not in folds]))
