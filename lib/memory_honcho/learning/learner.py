"""Learns from one batch of a chat at a time: one call, and one commit."""

import re
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from ..base.files import lock
from ..base.text import count_tokens
from ..errors import ModelError
from ..model.records import Record
from ..scheduler import Job, Stopping, Written
from ..settings.definitions import Settings
from ..settings.paths import Paths
from ..settings.sources import Configuration
from ..store.learning import STRIKES, Backlog, Batch
from ..store.writer import Writer
from . import prompts
from .agents import AgentModels, owner_of
from .judging import Judge, stems
from .models import HostModel, LanguageModel
from .prompts import read_reply, without_thinking
from .spending import Spending

QUIET_SECONDS = 600
SPENT_SECONDS = 900  # between looks at whether a new day has begun
BATCH_TURNS = 12
# With the instructions and a reply, these fit a context of 8,000 tokens.
BATCH_TOKENS = 4_000
KNOWN_TOKENS = 1_500
LINE_TOKENS = 12  # the JSON around a text
TRIES = 3  # for a prompt that is refused or a reply that cannot be read; other failures count for less
STRIKES_A_TRY = STRIKES // TRIES
REASONING_SECONDS = 60


class Learner:
    def __init__(self, writer: Writer, paths: Paths) -> None:
        self._writer = writer
        self._archive = writer.archive
        self._log = writer.archive.learning
        self._paths = paths
        self.spending = Spending(writer.archive.database)
        self.host: HostModel | None = None

    def model(self, settings: Settings, chat: str = "") -> LanguageModel | None:
        """None if learning is off, or that chat is left to a host or an agent that this process is not."""
        if settings.learn_with != "host":
            return LanguageModel(settings, None) if settings.learns else None
        host = self.host
        agent = ""
        if isinstance(host, AgentModels):
            agent = owner_of(self._paths, chat)
            host = host.for_owner(agent)
        return LanguageModel(settings, host, agent) if host else None

    def alone(self, seconds: float = 0) -> AbstractContextManager[None]:
        """Held from choosing a batch until its commit, so that two processes never pay for the same one."""
        return lock(self._paths.data / "learning", seconds)

    def step(self, settings: Settings, ended: str = "") -> float | None:
        """Learn from one batch, if any is due. Returns the seconds until the next step, or None if nothing waits."""
        if not self.model(settings) or not self._archive.exists():
            return None
        with self.alone():
            models = {backlog: self.model(settings, backlog.session) for backlog in self._log.backlogs()}
            ours = {backlog: model for backlog, model in models.items() if model}
            if not ours:
                return None
            tally = self.spending.read()
            # One agent's outage must not hold up the others.
            in_turn = sorted(ours, key=lambda one: tally.failed_at.get(ours[one].agent, 0))
            backlog = min(in_turn, key=lambda one: _seconds_until_due(one, ended))
            model = ours[backlog]
            rest = tally.rest(model) if self.spending.allows(model) else SPENT_SECONDS
            seconds = max(_seconds_until_due(backlog, ended), rest)
            if not seconds:
                self.learn(model, backlog)
        return seconds

    def learn(self, model: LanguageModel, backlog: Backlog) -> int:
        """Returns how many of the person's messages are done with. Call it `alone`."""
        batch = self._log.batch(backlog, 2 * BATCH_TURNS)
        batch = batch._replace(messages=_first_turns(batch.messages, batch.strikes))
        if not batch.messages:
            return 0
        known = _related(self._archive.facts.of_audience(batch.messages[0]), batch)
        # Counted first, so that a batch that kills its process is given up too.
        self._log.strike(batch, 1)
        try:
            text = self.spending.call(model, prompts.LEARN, prompts.to_learn(batch.messages, known, batch.summary))
        except ModelError as error:
            if error.refusal:
                self._log.strike(batch, STRIKES_A_TRY - 1)
            elif error.outage:  # No fault of this batch.
                self._log.strike(batch, -1)
            raise
        reply = read_reply(text)
        if not reply:
            self._log.strike(batch, STRIKES_A_TRY - 1)
            self.spending.count(0, {"unreadable reply": 1})
            return 0
        judge = Judge(batch, known, model.settings)
        added = self._writer.save_learned(judge.learned(reply))
        if added is None:
            return 0  # Something was forgotten meanwhile, so what is left is read again.
        self.spending.count(len(added), judge.dropped)
        return sum(message.role == "user" for message in batch.messages)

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


def _first_turns(messages: Sequence[Record], strikes: int) -> Sequence[Record]:
    """Whole turns. After a few failures there are fewer, in case the model's context is small."""
    limit = BATCH_TOKENS >> (strikes * TRIES // STRIKES)
    tokens = 0.0
    for number, message in enumerate(messages):
        tokens += count_tokens(prompts.shown(message)) + LINE_TOKENS
        if number and tokens > limit and message.role == "user":
            return messages[:number]
    return messages


def _related(facts: Sequence[Record], batch: Batch) -> list[Record]:
    """As many as fit: first the standing ones, which a change may contradict without sharing a word."""
    said = stems(" ".join(one.text for one in batch.messages if one.role == "user"))

    def worth(fact: Record) -> float:
        own = stems(fact.text)
        overlap = len(own & said) / (len(own) + 1)
        is_standing = fact.traits and fact.traits.kind != "detail"
        return overlap + 0.2 if is_standing else overlap

    related = []
    tokens = 0.0
    for fact in sorted(facts, key=worth, reverse=True):
        tokens += count_tokens(fact.text) + LINE_TOKENS / 2
        if tokens > KNOWN_TOKENS:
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
        except ModelError:
            if self.learner.spending.read().failures > 1:  # The operator has been told, and `status` still says it.
                return 0
            raise
