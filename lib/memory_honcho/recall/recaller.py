"""One turn's recall: the archive and, if there is one, Honcho side by side, until the deadline."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from ..base.guard import Guard
from ..base.text import fingerprint
from ..base.threads import READS, SEARCHES, Pool, wait
from ..cleaning import Content, TooLongError, clean_message
from ..model.answers import Answers
from ..model.match import Match
from ..model.people import Context, Person
from ..model.tombstones import SUMMARY_ID_PREFIX
from ..store.archive import Archive
from ..store.given import mark_of
from ..store.index import Filters
from ..store.secrets import ChatSecrets
from .block import CUT_SHORT, MAX_LEFT_OUT, OVERFLOW, Draft, LeftOut, Recall, compose
from .briefing import card_matches, from_honcho, left_off, plans, standing
from .meaning import Meaning
from .query import Query, read_query
from .retrieval import Retrieval, still_true
from .work import Work

if TYPE_CHECKING:
    from ..honcho.asking import Asked, Asker

T = TypeVar("T")

RECENT_MESSAGES = 6
# Requests and the profile are short reads, which a busy machine must not cost a turn. This is for a disk that hangs.
STANDING_SECONDS = 3.0
# The end of `recall_wait_ms` is kept for scoring what has arrived and writing the block.
COMPOSE_SHARE = 0.2
MAX_COMPOSE_SECONDS = 0.06
TOO_SLOW = "The archive did not answer within recall_wait_ms."
FAILED = "Recall failed. Run `memory-honcho doctor`."
TOO_MANY = "Some standing requests or essential facts do not fit in the block. Remove some, or raise context_tokens."
ERASED = "Something was erased while Honcho was answering, so its answer is left out."


@dataclass(frozen=True)
class Recaller:
    archive: Archive
    meaning: Meaning
    secrets: ChatSecrets
    open_turn: Callable[[Person, str], object]  # notes what the person typed, for the turn's tool calls
    is_running: Callable[[str], bool]  # of a chat
    guard: Guard

    def recall(
        self,
        context: Context,
        message: Content,
        recent: Sequence[str] | None,
        given: Collection[str],
        asker: "Asker | None",
    ) -> Recall:
        recall = self._in_steps(_TurnRecall(self, context, asker), context, message, recent, given)
        problems = [TOO_MANY] if OVERFLOW in recall.body.splitlines() else []
        self.guard.report(f"fitting the block of {context.person.key}", *problems)
        return recall

    def always(self, context: Context, asker: "Asker | None") -> Recall:
        """What a chat's first block holds whatever the message is. It neither searches nor asks Honcho."""
        turn = _TurnRecall(self, context, asker)
        return turn.standing_alone("") if turn.read_standing("", ()) else Recall()

    def for_call(self, context: Context, output: str, paths: Sequence[str]) -> Recall:
        """In the middle of a turn: for what a command printed, and the files that are being edited."""
        archive, person = self.archive, context.person

        def look() -> Recall:
            revision = archive.counters.revision().anybody
            work = Work(archive.worklogs, person)
            found = [*work.solutions(output), *work.traps_of(paths)] if context.settings.injects else []
            if not (found and archive.chats.admit(context.claim)):
                return Recall()
            unwanted = archive.given.unwanted(person)
            given, spent = archive.chats.briefing(person.chat)
            draft = Draft(work=[match for match in found if mark_of(match) not in unwanted])
            recall = compose(draft, person, context.settings.context_tokens - spent, given=given)
            return replace(recall, revision=revision)

        return self._in_time(SEARCHES, context.deadline, look)[0] or Recall()

    def _in_steps(
        self,
        turn: "_TurnRecall",
        context: Context,
        message: Content,
        recent: Sequence[str] | None,
        given: Collection[str],
    ) -> Recall:
        """The standing parts are read first, and a block is made without Honcho before waiting for it."""
        last_moment = max(context.deadline, time.monotonic() + STANDING_SECONDS)
        is_given, problem = self._in_time(READS, last_moment, lambda: turn.read_standing(message, given))
        if problem:
            return _nothing(context, problem)
        if not is_given:
            return Recall()

        recall, problem = self._in_time(SEARCHES, context.deadline, lambda: turn.search(recent))
        if recall is None:
            last_moment = time.monotonic() + STANDING_SECONDS
            recall, _ = self._in_time(READS, last_moment, lambda: turn.standing_alone(problem))
            return _nothing(context, problem) if recall is None else recall
        if not (turn.asked and turn.asked.futures):
            return recall

        wait(turn.asked.futures, turn.search_deadline - time.monotonic())
        fuller, problem = self._in_time(SEARCHES, context.deadline, turn.finish)
        if fuller is not None:
            return fuller
        return replace(recall, degraded=FAILED) if problem == FAILED else recall

    def _in_time(self, pool: Pool, deadline: float, step: Callable[[], T]) -> tuple[T | None, str]:
        """The step's result, or else why there is none."""

        def guarded() -> tuple[T | None, str]:
            with self.guard("recalling" if pool is READS else "searching"):
                return step(), ""
            return None, FAILED

        task = pool.submit(guarded)
        if wait([task], deadline - time.monotonic()):
            return task.result()
        task.cancel()
        return None, TOO_SLOW


def _nothing(context: Context, problem: str) -> Recall:
    """The operator is told of a failure, but of lateness only the block can tell."""
    if problem == TOO_SLOW and context.settings.injects:
        return Recall(CUT_SHORT, degraded=problem, cut_short=True)
    return Recall(degraded=problem)


class _TurnRecall:
    def __init__(self, recaller: Recaller, context: Context, asker: "Asker | None") -> None:
        self._archive = recaller.archive
        self._meaning = recaller.meaning
        self._secrets = recaller.secrets
        self._open_turn = recaller.open_turn
        self._is_running = recaller.is_running
        self._asker = asker
        self._context = context
        self._person = context.person
        self._cut_short = False
        reserve = min(context.settings.recall_wait_ms / 1000 * COMPOSE_SHARE, MAX_COMPOSE_SECONDS)
        self.search_deadline = context.deadline - reserve
        self.asked: Asked | None = None

    def read_standing(self, message: Content, given: Collection[str]) -> bool:
        """False if this turn is given no block."""
        archive, person = self._archive, self._person
        with self._secrets.of(person) as self._redactor:
            self._message = self._clean(message)
        self._open_turn(person, self._message)
        if not (archive.chats.admit(self._context.claim) and self._context.settings.injects):
            return False
        self._revision = archive.counters.revision(person.key)
        briefed, briefing_tokens = archive.chats.briefing(person.chat)
        self._given = briefed | set(map(fingerprint, given))
        self._tokens = tokens = self._context.settings.context_tokens - briefing_tokens
        self._unwanted = archive.given.unwanted(person)
        facts = standing(archive, person, tokens, self._unwanted)
        self._requests, self._profile, self._brief = facts.requests, facts.profile, facts.brief
        return True

    def standing_alone(self, problem: str) -> Recall:
        """It uses nothing of the search, which may still be running."""
        draft = Draft(self._requests, self._with_card(self._cached()), brief=self._brief)
        return self._composed(draft, [], problem, searched=False)

    def search(self, recent: Sequence[str] | None) -> Recall:
        archive, person = self._archive, self._person
        self._own = archive.chats.last_messages(person, RECENT_MESSAGES)
        if recent is None:
            recent = [record.text for record in self._own]
        else:
            recent = [self._clean(text) for text in recent[-RECENT_MESSAGES:]]
        query = read_query(self._message, person, recent)
        if self._asker:
            self.asked = self._asker.ask(self._context, query.text, for_messages=not query.is_empty)
        self._read_work(is_start=not (recent and self._message))  # A compacted chat sends no message.
        self._plans = plans(archive, person, self._own_query)
        self._retrieval = self._search(query)
        self._recent = set(map(fingerprint, recent))
        self._picks_up, self._wants_history = query.picks_up, query.about_the_past
        self._closing = left_off(archive, person, query) if self._picks_up or not recent else []
        return self._block(self._cached())

    def finish(self) -> Recall:
        return self._block(self._asker.collect(self._context, self.asked) if self._asker and self.asked else Answers())

    def _cached(self) -> Answers:
        """What is known of Honcho's part before it has answered."""
        if not self._asker:
            return Answers()
        return self._asker.answers(self._context, degraded=self.asked.degraded if self.asked else "")

    def _clean(self, message: Content) -> str:
        try:
            return clean_message(message, self._context.settings, from_user=True, redactor=self._redactor)
        except TooLongError:  # Storing the turn reports it.
            return ""

    def _read_work(self, *, is_start: bool) -> None:
        """Before the search, which can make do with the time that is left. Its query borrows no words."""
        self._work = work = Work(self._archive.worklogs, self._person)
        self._own_query = read_query(self._message, self._person)
        self._opening = [*self._brief, *work.brief()] if is_start else []
        self._from_steps = work.for_message(self._message, self._own_query)

    def _search(self, query: Query) -> Retrieval:
        archive, person = self._archive, self._person
        search = archive.search([person.key], Filters(), self.search_deadline)
        closeness = self._meaning.closeness(self._context.settings.embedding_model, query, [person.key])
        try:
            return Retrieval(archive, search, query, closeness, deliberate=False, project=person.project)
        except TimeoutError:
            self._cut_short = True
            return Retrieval(archive, replace(search, deadline=None), Query(query.text), None, deliberate=False)

    def _block(self, answers: Answers) -> Recall:
        archive, person = self._archive, self._person
        summaries = from_honcho(answers.summaries)
        has_steps = bool(person.project and self._work.turns)
        found, passed_over = self._retrieval.chosen(answers.messages, self._recent | self._given, has_steps=has_steps)
        found = [*self._plans, *found, *from_honcho(answers.facts)]
        found, left_out = still_true(archive, person, found, history=self._wants_history)
        left_out += passed_over[:MAX_LEFT_OUT]
        # Our own closing turns are exact, where Honcho's summary may be twenty messages behind.
        if self._picks_up:
            earlier = [*self._closing, *summaries]
        elif self._recent:
            earlier = []
        else:
            # Another machine's learner may have summarised a later chat.
            ended = max((match.record.at for match in self._closing), default=0)
            later = [one for one in summaries if one.record.id.startswith(SUMMARY_ID_PREFIX) and one.record.at > ended]
            earlier = later or self._closing or summaries
        earlier = self._work.left_off(self._own_query, earlier, self._own, self._is_running)
        if not self._wants_history:
            found = self._work.not_overtaken(found)
        degraded = answers.degraded or (TOO_SLOW if self._cut_short else "")
        profile = self._with_card(answers)
        draft = Draft(self._requests, profile, earlier, found, self._opening, self._from_steps)
        return self._composed(draft, left_out, degraded, searched=True)

    def _with_card(self, answers: Answers) -> list[Match]:
        card = card_matches(self._archive, self._person, answers)
        notes = [match for match in self._profile if match.record.traits and match.record.traits.author == "operator"]
        return [*notes, *card, *(match for match in self._profile if match not in notes)]

    def _composed(self, draft: Draft, left_out: list[LeftOut], degraded: str, *, searched: bool) -> Recall:
        archive, person = self._archive, self._person
        revision = archive.counters.revision(person.key)
        if revision != self._revision:
            # What was erased meanwhile may be among these and, if it was the person's, in other words too.
            records = [match.record for match in draft.matches]
            theirs = [match.record for match in draft.matches if match.source != "archive"]
            if theirs and revision.own != self._revision.own:
                theirs, degraded = [], ERASED
            ours = archive.known(record.id for record in records)
            kept = archive.tombstones.survivors(theirs)
            draft = draft.only(lambda match: match.record.id in ours or match.record in kept)
            draft = replace(draft, work=())  # A line may tell of several turns.
            left_out = []
        unwanted = [match for match in draft.matches if mark_of(match) in self._unwanted]
        left_out = [*(LeftOut(match, "marked as no use here") for match in unwanted), *left_out]
        draft = draft.only(lambda match: match not in unwanted)
        draft = replace(draft, cut_short=self._cut_short or bool(degraded and not searched))
        if searched:
            excerpt = self._retrieval.excerpt
            recall = compose(draft, person, self._tokens, given=self._given, recent=self._recent, excerpt=excerpt)
        else:
            recall = compose(draft, person, self._tokens, given=self._given)
        return replace(recall, degraded=degraded, left_out=(*left_out, *recall.left_out), revision=revision.anybody)
