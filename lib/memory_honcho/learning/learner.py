"""Learns from one batch of a chat at a time: one call, and one commit."""

import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from math import fsum, sqrt

from ..base.files import lock
from ..base.text import count_tokens
from ..errors import ModelError
from ..model.records import Record
from ..scheduler import Job, Stopping, Written
from ..settings.definitions import Settings
from ..settings.paths import Paths
from ..settings.sources import Configuration
from ..store.learning import STRIKES, Backlog, Batch
from ..store.tidying import traits_of
from ..store.writer import Writer
from . import prompts
from .agents import AgentModels, owner_of
from .judging import Judge
from .models import CUT_PROMPT, HostModel, LanguageModel, Request
from .prompts import Reply, read_reply, without_thinking
from .spending import PROMPT_TOKENS, Spending, SpentError
from .support import stems

QUIET_SECONDS = 600
SPENT_SECONDS = 900  # between looks at whether a new day has begun
BATCH_TURNS = 12
KNOWN_SHARE = 1 / 7  # of a prompt
KNOWN_TOKENS_A_TURN = 120
USUAL_FACT_TOKENS = 20
LEAST_PROMPT_TOKENS = 500
MOST_REPLY_TOKENS = 16_000
LINE_TOKENS = 12  # the JSON around a text
TRIES = 3  # for a prompt that is refused or a reply that cannot be read; other failures count for less
STRIKES_A_TRY = STRIKES // TRIES
REASONING_SECONDS = 60

_LONG_ANSWER = "An answer ran out of room, so the model now gets more. If it thinks first, turn that down."
_CUT_ANSWER = "The model's answer ran out of room. If it thinks first, turn that down, or choose one that does not."


class UnusableReplyError(ModelError):
    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message, refusal=True, paid=True)
        self.reason = reason


class Learner:
    def __init__(self, writer: Writer, paths: Paths) -> None:
        self._writer = writer
        self._archive = writer.archive
        self._log = writer.archive.learning
        self._paths = paths
        self.spending = Spending(writer.archive.database)
        self.host: HostModel | None = None
        self.when_idle: Callable[[Settings, str], float | None] = lambda _settings, _ended: None  # a `step` too

    def model(self, settings: Settings, chat: str = "", *, is_operators: bool = True) -> LanguageModel | None:
        """None if learning is off, or that chat is left to a host or an agent that this process is not."""
        if settings.learn_with != "host":
            return LanguageModel(settings, None) if settings.learns else None
        host = self.host
        agent = ""
        if isinstance(host, AgentModels):
            agent = owner_of(self._paths, chat)
            host = host.for_owner(agent) if is_operators or host.knows(agent) else None
        return LanguageModel(settings, host, agent) if host else None

    def model_for(self, settings: Settings, backlog: Backlog) -> LanguageModel | None:
        return self.model(settings, backlog.session, is_operators=backlog.person == settings.peer_name)

    def alone(self, seconds: float = 0) -> AbstractContextManager[None]:
        """Held from choosing a batch until its commit, so that two processes never pay for the same one."""
        return lock(self._paths.data / "learning", seconds)

    def step(self, settings: Settings, ended: str = "") -> float | None:
        """Learn from one batch, if any is due. Returns the seconds until the next step, or None if nothing waits."""
        if not self.model(settings) or not self._archive.exists():
            return None
        with self.alone():
            models = {backlog: self.model_for(settings, backlog) for backlog in self._log.backlogs()}
            ours = {backlog: model for backlog, model in models.items() if model}
            if not ours:
                return self.when_idle(settings, ended)
            tally = self.spending.read()
            # One agent's outage must not hold up the others.
            in_turn = sorted(ours, key=lambda one: tally.failed_at.get(ours[one].agent, 0))
            backlog = min(in_turn, key=lambda one: _seconds_until_due(one, ended))
            model = ours[backlog]
            rest = tally.rest(model) if self.spending.allows(model) else SPENT_SECONDS
            seconds = max(_seconds_until_due(backlog, ended), rest)
            if not seconds:
                self.learn(model, backlog, [one for one in ours if not _seconds_until_due(one, ended)])
        return seconds

    def learn(self, model: LanguageModel, backlog: Backlog, others: Sequence[Backlog]) -> int:
        """Returns how many of the person's messages are done with, here and in `others`. Call it `alone`."""
        batch = self._log.batch(backlog, 2 * BATCH_TURNS)
        if not batch.messages:
            return 0
        # After a failure the prompt is smaller, in case its size or one of its texts was the cause.
        tokens = min(self.spending.read().room_of(model).prompt_tokens, PROMPT_TOKENS >> batch.strikes // STRIKES_A_TRY)
        batch = self._filled(batch, model, backlog, others, tokens * (1 - KNOWN_SHARE))
        facts = self._archive.facts.of_audience(batch.messages[0])
        known = _related(facts, batch, _room_for_known(batch, tokens))
        try:
            reply = self.ask(model, prompts.to_learn(batch, known), len(batch.chats))
        except ModelError as error:
            self._blame(model, batch, error)
            return 0
        # A reply that kills its process is given up too. A host that exits while it waits is no fault of the chat.
        self._log.strike(batch, 1)
        judge = Judge(batch, known, facts, model.settings)
        added = self._writer.save_learned(judge.learned(reply))
        if added is None:
            return 0  # Something was forgotten meanwhile, so what is left is read again.
        self.spending.count(len(added), judge.dropped)
        if not reply.is_whole:
            self._blame(model, batch, UnusableReplyError(_CUT_ANSWER, "cut answer"))
            return 0
        self.spending.note_success(model)
        return sum(message.role == "user" for message in batch.messages)

    def _filled(
        self, batch: Batch, model: LanguageModel, backlog: Backlog, others: Sequence[Backlog], tokens: float
    ) -> Batch:
        """Cut to fit, or else with the next chats of its circle, each whole. One that has failed is read alone."""
        fitting = _first_turns(batch, tokens)
        if batch.strikes or len(fitting) < len(batch.messages) or backlog.turns >= BATCH_TURNS:
            return batch._replace(messages=fitting)
        turns = backlog.turns
        for other in others:
            if other == backlog or other.circle != backlog.circle:
                continue
            turns += other.turns
            its_model = self.model_for(model.settings, other)
            if turns > BATCH_TURNS or not its_model or its_model.agent != model.agent:
                break
            more = self._log.batch(other, 2 * BATCH_TURNS)
            both = batch._replace(
                messages=[*batch.messages, *more.messages], worklogs={**batch.worklogs, **more.worklogs}
            )
            if more.strikes or more.summary or more.earlier_reply or _first_turns(both, tokens) != both.messages:
                break
            batch = both
        return batch

    def ask(self, model: LanguageModel, prompt: str, chats: int = 1) -> Reply:
        """Raises unless the model has read all of the prompt, and answered in the form that is needed."""
        room = self.spending.read().room_of(model)
        request = Request(prompts.LEARN, prompt, prompts.schema(chats), room.reply_tokens)
        completion = self.spending.complete(model, request)
        if completion.missed_part_of(request.system + prompt):
            advice = CUT_PROMPT.format(completion.prompt_tokens)
            smaller = max(round(count_tokens(prompt) / 2), LEAST_PROMPT_TOKENS)
            self.spending.note_room(room.model_copy(update={"prompt_tokens": smaller, "advice": advice}))
            raise UnusableReplyError(advice, "cut prompt")
        if completion.is_cut and not model.host and room.reply_tokens < MOST_REPLY_TOKENS:
            self.spending.note_room(room.model_copy(update={"reply_tokens": MOST_REPLY_TOKENS, "advice": _LONG_ANSWER}))
            try:
                return self.ask(model, prompt, chats)
            except ModelError as error:
                if error.refusal and not isinstance(error, UnusableReplyError):  # The server allows no more room.
                    self.spending.note_room(room)
                    raise UnusableReplyError(_CUT_ANSWER, "cut answer") from None
                raise
        reply = read_reply(completion.text)
        if reply:
            return reply
        if completion.is_cut:
            raise UnusableReplyError(_CUT_ANSWER, "cut answer")
        raise UnusableReplyError("The model did not answer in JSON. Choose a larger one.", "unreadable reply")

    def _blame(self, model: LanguageModel, batch: Batch, error: ModelError) -> None:
        """Count a failure against the batch, or else against the model. Raises if the model is to rest."""
        if isinstance(error, UnusableReplyError):
            self.spending.count(0, {error.reason: 1})
        elif not error.outage:
            error = self._probe(model, error)
        if not isinstance(error, SpentError):
            self.spending.note_failure(model, error)
        if error.refusal:
            self._log.strike(batch, STRIKES_A_TRY)
            return
        if not error.outage:
            self._log.strike(batch, 1)
        raise error

    def _probe(self, model: LanguageModel, error: ModelError) -> ModelError:
        """What a failure was: an outage, if a few harmless words fail too."""
        try:
            self.spending.call(model, prompts.OWN_CALL, prompts.PROBE)
        except SpentError as spent:
            return spent
        except ModelError as again:
            return ModelError(str(again), outage=True, retry_after=again.retry_after)
        if error.refusal:
            return ModelError("The model refuses a chat, as too long or by moderation. It reads others.", refusal=True)
        return error

    def reason(
        self, model: LanguageModel, question: str, evidence: Sequence[Record], asker: str
    ) -> tuple[str, dict[int, Record]]:
        """An answer, and the records that it cites."""
        prompt = prompts.to_reason(question, evidence, asker)
        answer = without_thinking(self.spending.call(model, prompts.REASON, prompt, REASONING_SECONDS))
        cited = set(re.findall(r"\d+", " ".join(re.findall(r"\[[\d, ]+\]", answer))))
        return answer, {number: record for number, record in enumerate(evidence, 1) if str(number) in cited}


def _seconds_until_due(backlog: Backlog, ended: str) -> float:
    """Until its chat has gone quiet, unless enough turns wait."""
    quiet = time.time() - backlog.last_at
    if backlog.turns >= BATCH_TURNS or quiet < -1 or (ended and backlog.session == ended):
        return 0
    return max(QUIET_SECONDS - quiet, 0)


def _first_turns(batch: Batch, limit: float) -> Sequence[Record]:
    """Whole turns, and at least one."""
    messages = batch.messages
    lines = prompts.shown(batch)
    tokens = 0.0
    for number, message in enumerate(messages):
        tokens += count_tokens(prompts.as_lines([lines[message]]))
        if number and tokens > limit and message.role == "user":
            return messages[:number]
    return messages


def _room_for_known(batch: Batch, tokens: float) -> float:
    """Many turns touch more facts, so they get more than the usual share if the prompt has room."""
    turns = sum(message.role == "user" for message in batch.messages)
    spare = tokens - count_tokens(prompts.to_learn(batch, []))
    return max(tokens * KNOWN_SHARE, min(turns * KNOWN_TOKENS_A_TURN, spare))


def _related(facts: Sequence[Record], batch: Batch, limit: float) -> list[Record]:
    """As many as fit, by the rare words that they share with the chat. A change may share none with a standing one."""
    said = [stems(one.text) for one in batch.messages if one.role == "user"]
    said += [stems(batch.worklogs[one.id].text) for one in batch.messages if one.id in batch.worklogs]
    in_chat = set().union(*said)
    shared = {fact: stems(" ".join([fact.text, *traits_of(fact).cues])) & in_chat for fact in facts}
    holders = Counter(word for words in shared.values() for word in words)

    def worth(fact: Record) -> float:
        """Words count most in one message, since a long fact shares a few with any chat."""
        in_one = max((fsum(holders[word] ** -0.5 for word in shared[fact] & words) for words in said), default=0)
        in_all = fsum(1 / holders[word] for word in shared[fact])
        score = (in_one + 0.3 * in_all) * sqrt(USUAL_FACT_TOKENS / max(count_tokens(fact.text), 1))
        if traits_of(fact).kind != "detail":
            score += 0.3
        if fact.project == batch.messages[0].project:
            score += 0.3
        return score

    related = []
    tokens = 0.0
    for fact in sorted(facts, key=worth, reverse=True):
        tokens += count_tokens(fact.text) + 1
        if tokens > limit:
            break
        related.append(fact)
    return sorted(related, key=lambda fact: fact.at)


@dataclass
class Learning(Job):
    """Learns from the turns that wait, as each chat falls due. Its place is the archive's list of them."""

    doing = "learning"
    works_while_closing = False

    learner: Learner

    def follows(self, written: Written) -> bool:
        return written.to_learn

    def run(self, configuration: Configuration, stopping: Stopping) -> float | None:
        """One batch a run, so that each is learned with the settings of its own moment."""
        try:
            return None if stopping() else self.learner.step(configuration.settings)
        except SpentError:
            return SPENT_SECONDS
        except ModelError:
            if self.learner.spending.read().failures > 1:  # The operator has been told, and `status` still says it.
                return 0
            raise
