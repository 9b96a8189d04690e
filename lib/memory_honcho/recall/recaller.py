"""One turn's recall: the archive and Honcho side by side, until the deadline."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from ..base.guard import Guard
from ..base.text import fingerprint
from ..base.threads import READS, wait
from ..capture import Content, TooLongError, clean_message
from ..model.context import Context
from ..store.archive import Archive
from ..store.archive.index import Filters
from ..store.cache import Cache, Profile
from .asking import Answers, Asked, Asker
from .block import Recall, compose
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
        self._cut_short = False

    def begin(self, message: Content, recent: Sequence[str] | None, given: Collection[str]) -> Recall:
        archive, viewer = self._archive, self._viewer
        if not (archive.sessions.admit(self._context.claim) and self._context.settings.injects):
            return Recall()
        self._revision = archive.counters.revision(viewer.key)
        if recent is None:
            recent = [record.text for record in archive.sessions.last_messages(viewer, RECENT_MESSAGES)]
        else:
            recent = [self._clean(text) for text in recent[-RECENT_MESSAGES:]]
        query = read_query(self._clean(message), viewer, recent)
        asked = self._asker.ask(self._context, query)
        self._retrieval = self._search(query)
        self._seen = set(map(fingerprint, [*recent, *given]))
        self._briefed, self._briefing_tokens = archive.sessions.briefing(viewer.session)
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
        found = worth_showing(self._retrieval.hits(answers.messages), self._seen)
        hits = self._with_profile(answers.profile, found)
        hits = [hit for hit in hits if hit.record.kind == "message" or hit.fingerprint not in self._briefed]
        degraded = answers.degraded or (TOO_SLOW if self._cut_short else "")
        if (revision := self._archive.counters.revision(self._viewer.key)) != self._revision:
            # What was erased meanwhile may be among these and, if it was the viewer's, in other words too.
            theirs = [hit.record for hit in hits if hit.source != "archive"]
            if theirs and revision.own != self._revision.own:
                theirs, degraded = [], ERASED
            ours, kept = self._archive.known(hit.record.id for hit in hits), self._archive.tombstones.survivors(theirs)
            hits = [hit for hit in hits if hit.record.id in ours or hit.record in kept]
        tokens = self._context.settings.context_tokens - self._briefing_tokens
        recall = compose(hits, self._viewer, tokens, self._seen, self._retrieval.excerpt)
        return replace(recall, degraded=degraded, revision=revision.anybody)

    def _with_profile(self, fresh: Profile | None, found: list[Hit]) -> list[Hit]:
        server = self._context.route.server_id
        cached = self._cache.get(server, self._viewer) if server and not (fresh and fresh.has_card) else None
        profile, source = fresh or cached, "honcho" if fresh else "cache"
        card = current_card(self._archive, self._viewer, "user", profile)
        hits = [Hit(line, 1, "archive" if line.id else source) for line in card] + found
        if profile:
            hits += [Hit(record, 1, source) for record in profile.records if record.kind != "card"]
        if fresh and cached:  # A group's summary would be a third request, so it comes from the cache.
            hits += [Hit(summary, 1, "cache") for summary in cached.of_kind("summary")]
        return hits
