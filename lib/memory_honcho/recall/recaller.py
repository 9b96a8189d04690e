"""One turn's recall: the archive and Honcho side by side, until the deadline."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from ..base.guard import Guard
from ..base.text import fingerprint
from ..base.threads import READS, wait
from ..capture import Content, TooLongError, clean_message
from ..capture.open_turns import OpenTurns
from ..model.context import Context
from ..store.archive import Archive
from ..store.archive.index import Filters
from ..store.cache import Cache, Profile
from .asking import Answers, Asked, Asker
from .block import Candidates, Recall, compose
from .knowing import left_off, standing, still_true
from .meaning import Meaning
from .profile import current_card
from .query import Query, read_query
from .ranking import Hit, worth_showing
from .retrieval import Retrieval

RECENT_MESSAGES = 6
# The end of `recall_wait_ms` is kept for ranking what has arrived and writing the block.
COMPOSE_SHARE = 0.2
MAX_COMPOSE_SECONDS = 0.06
TOO_SLOW = "The archive did not answer within recall_wait_ms."
FAILED = "Recall failed. Run `memory-honcho doctor`."
ERASED = "Something was erased while Honcho was answering, so its answer is left out."


@dataclass(frozen=True)
class Recaller:
    archive: Archive
    cache: Cache
    meaning: Meaning
    asker: Asker
    open_turns: OpenTurns
    guard: Guard

    def recall(
        self, context: Context, message: Content, recent: Sequence[str] | None, given: Collection[str]
    ) -> Recall:
        """A block is made without Honcho before waiting for it, so that there is one whenever time runs out."""
        turn = _Recollection(self, context)
        recall = self._in_time(context, lambda: turn.begin(message, recent, given), Recall(degraded=TOO_SLOW))
        if turn.asked.futures:
            wait(turn.asked.futures, turn.search_deadline - time.monotonic())
            recall = self._in_time(context, turn.finish, recall)
        return recall

    def _in_time(self, context: Context, step: Callable[[], Recall], otherwise: Recall) -> Recall:
        def guarded() -> Recall:
            with self.guard("recalling"):
                return step()
            return replace(otherwise, degraded=FAILED)

        if wait([task := READS.submit(guarded)], context.deadline - time.monotonic()):
            return task.result()
        task.cancel()
        return otherwise


class _Recollection:
    def __init__(self, recaller: Recaller, context: Context) -> None:
        self._archive, self._cache, self._meaning = recaller.archive, recaller.cache, recaller.meaning
        self._asker, self._context, self._viewer = recaller.asker, context, context.viewer
        reserve = min(context.settings.recall_wait_ms / 1000 * COMPOSE_SHARE, MAX_COMPOSE_SECONDS)
        self.search_deadline = context.deadline - reserve
        self.asked = Asked()
        self._open_turns, self._cut_short = recaller.open_turns, False

    def begin(self, message: Content, recent: Sequence[str] | None, given: Collection[str]) -> Recall:
        archive, viewer = self._archive, self._viewer
        self._open_turns.open(viewer, message := self._clean(message))
        if not (archive.sessions.admit(self._context.claim) and self._context.settings.injects):
            return Recall()
        self._revision = archive.counters.revision(viewer.key)
        if recent is None:
            recent = [record.text for record in archive.sessions.last_messages(viewer, RECENT_MESSAGES)]
        else:
            recent = [self._clean(text) for text in recent[-RECENT_MESSAGES:]]
        query = read_query(message, viewer, recent)
        asked = self._asker.ask(self._context, query)
        self._retrieval = self._search(query)
        briefed, briefing_tokens = archive.sessions.briefing(viewer.session)
        self._recent, self._given = set(map(fingerprint, recent)), briefed | set(map(fingerprint, given))
        self._tokens = tokens = self._context.settings.context_tokens - briefing_tokens
        self._requests = standing(archive, viewer, "instruction", tokens) if viewer.private else []
        self._profile = standing(archive, viewer, "profile", tokens)
        self._picks_up, self._wants_history = query.picks_up, query.about_the_past
        self._closing = left_off(archive, viewer, picks_up=self._picks_up) if self._picks_up or not recent else []
        self.asked = asked
        return self._block(Answers(degraded=asked.degraded))

    def finish(self) -> Recall:
        return self._block(self._asker.collect(self._context, self.asked))

    def _clean(self, message: Content) -> str:
        try:
            return clean_message(message, self._context.settings, from_user=True)
        except TooLongError:  # Storing the turn reports it.
            return ""

    def _search(self, query: Query) -> Retrieval:
        archive, viewer = self._archive, self._viewer
        search = archive.search([viewer.key], Filters(), self.search_deadline)
        closeness = self._meaning.closeness(self._context.settings.embedding_model, query, [viewer.key])
        try:
            return Retrieval(archive, search, query, closeness, deliberate=False, project=viewer.project)
        except TimeoutError:
            self._cut_short = True
            return Retrieval(archive, replace(search, deadline=None), Query(query.text), None, deliberate=False)

    def _block(self, answers: Answers) -> Recall:
        archive, viewer = self._archive, self._viewer
        card, conclusions, summaries = self._from_honcho(answers.profile)
        found = worth_showing(self._retrieval.hits(answers.messages), self._recent | self._given) + conclusions
        found, left_out = still_true(archive, viewer, found, history=self._wants_history)
        notes = [hit for hit in self._profile if hit.record.traits and hit.record.traits.author == "operator"]
        # Our own closing turns are exact, where Honcho's summary may be twenty messages behind.
        earlier = [*self._closing, *summaries] if self._picks_up else [] if self._recent else self._closing or summaries
        groups = [self._requests, [*notes, *card, *self._profile[len(notes) :]], earlier, found]
        degraded = answers.degraded or (TOO_SLOW if self._cut_short else "")

        if (revision := archive.counters.revision(viewer.key)) != self._revision:
            # What was erased meanwhile may be among these and, if it was the viewer's, in other words too.
            records = [hit.record for group in groups for hit in group]
            theirs = [hit.record for group in groups for hit in group if hit.source != "archive"]
            if theirs and revision.own != self._revision.own:
                theirs, degraded = [], ERASED
            ours, kept = archive.known(record.id for record in records), archive.tombstones.survivors(theirs)
            groups = [[hit for hit in group if hit.record.id in ours or hit.record in kept] for group in groups]
            left_out = []
        excerpt = self._retrieval.excerpt
        recall = compose(
            Candidates(*groups), viewer, self._tokens, given=self._given, recent=self._recent, excerpt=excerpt
        )
        return replace(recall, degraded=degraded, left_out=(*left_out, *recall.left_out), revision=revision.anybody)

    def _from_honcho(self, fresh: Profile | None) -> tuple[list[Hit], list[Hit], list[Hit]]:
        """The card, which may be ours, the conclusions and the summary."""
        server, viewer = self._context.route.server_id, self._viewer
        cached = self._cache.get(server, viewer) if server and not (fresh and fresh.has_card) else None
        profile, source = fresh or cached, "honcho" if fresh else "cache"
        card = [
            Hit(line, 1, "archive" if line.id else source)
            for line in current_card(self._archive, viewer, "user", profile)
        ]
        conclusions = [Hit(record, 1, source) for record in profile.of_kind("conclusion")] if profile else []
        if server and viewer.private and self._context.settings.reasoning_cadence:
            conclusions[:0] = [Hit(answer, 1, "cache") for answer in self._cache.reasoned(server, viewer)]
        # A group's summary would be a third request, so it comes from the cache.
        holder, source = (cached, "cache") if cached else (fresh, source)
        spans_projects = viewer.project and self._context.settings.session_strategy == "global"
        summaries = holder.of_kind("summary") if holder and not spans_projects else []
        return card, conclusions, [Hit(summary, 1, source) for summary in summaries]
