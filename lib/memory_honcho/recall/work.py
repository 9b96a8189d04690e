"""What earlier steps have to say to a turn: solved errors, commands that worked, traps, findings, and the last task."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

from ..base.text import fingerprint, shorten
from ..cleaning import Content, TooLongError, clean_message
from ..language import cues
from ..language.lexicon import detect
from ..language.spelling import comparable, lower_words
from ..model.fixes import Fix, fixes_in, is_same, may_hold, signature, signatures
from ..model.match import Match
from ..model.people import Context, Person
from ..model.records import Record
from ..model.steps import Step, steps_in, texts_of
from ..store.archive import Archive
from ..store.steps import Worklogs
from .block import Candidates, Recall, compose
from .query import Query, read_query
from .recaller import FAILED, TOO_SLOW

RECENT_MESSAGES = 4
TURNS_READ = 100  # the project's last, and as many that solved an error
MAX_ERRORS = 2
MAX_COMMANDS = 5
MAX_TRAPS = 3
MAX_FINDINGS = 2
MAX_PATHS = 5

_WARNS = (
    r"(?i)\b(?:is|are|was|were|gets?|got) (?:auto-?|re)?(?:generated|overwritten)|\bgenerated (?:from|by|file|code)"
    r"|\b(?:do not|don't|never|must not|should not)(?: be)? (?:hand-)?edit"
)
_SCRIPT = r"""<<|…| -[ce] ["']"""
_PATH = r"[\w.@-]+(?:/[\w.@-]*\w)+|\b[\w-]{2,}\.[a-z]{1,5}\b"


@dataclass(frozen=True)
class WorkRecaller:
    archive: Archive
    is_running: Callable[[str], bool]  # of a chat

    def added_to(
        self, recall: Recall, context: Context, message: Content, recent: Sequence[str] | None, given: Collection[str]
    ) -> Recall:
        person = context.person
        if recall.cut_short or recall.degraded in (TOO_SLOW, FAILED) or not self._reads(context):
            return recall
        work, candidates = Work(self.archive.worklogs, person), Candidates.of(recall)
        if not (work.turns or work.solved or (candidates.left_off and person.project)):
            return recall
        try:
            text = clean_message(message, context.settings, from_user=True)
        except TooLongError:
            return recall
        query = read_query(text, person)
        own = self.archive.chats.last_messages(person, RECENT_MESSAGES)
        is_first = not (own if recent is None else recent)
        left_off = work.left_off(query, list(candidates.left_off), own, self.is_running)
        found = work.for_message(text, query, is_first=is_first or not text)  # A compacted chat sends no message.
        found += candidates.found if query.about_the_past else work.not_overtaken(candidates.found)
        fuller = replace(candidates, left_off=left_off, found=found)
        if fuller == candidates:
            return recall
        block = self._composed(fuller, context, given)
        return replace(recall, body=block.body, matches=block.matches, parts=block.parts)

    def for_call(self, context: Context, output: str, paths: Sequence[str]) -> Recall:
        """In the middle of a turn: for what a command printed, and the files that are being edited."""
        if not self._reads(context):
            return Recall()
        work = Work(self.archive.worklogs, context.person)
        found = [*work.solutions(output), *work.traps_of(paths)]
        return self._composed(Candidates(found=found), context, ())

    def _reads(self, context: Context) -> bool:
        return context.person.private and context.settings.injects and self.archive.chats.admit(context.claim)

    def _composed(self, candidates: Candidates, context: Context, given: Collection[str]) -> Recall:
        briefed, spent = self.archive.chats.briefing(context.person.chat)
        in_prompt = briefed | set(map(fingerprint, given))
        return compose(candidates, context.person, context.settings.context_tokens - spent, given=in_prompt)


@dataclass
class Work:
    worklogs: Worklogs
    person: Person

    def for_message(self, message: str, query: Query, *, is_first: bool) -> list[Match]:
        """A chat in a project starts with a brief. After that, only a strong match is worth a line."""
        commands, traps = self._commands(), [match for match, _ in self._traps]
        matches = [*self.solutions(message), *self.traps_of(re.findall(_PATH, message[:4_000]))]
        matches += [match for match in commands if _is_about(query, match.record.text)][:MAX_FINDINGS]
        matches += list(self._findings(query))[:MAX_FINDINGS]
        if is_first and self.person.project:
            matches += commands[:MAX_COMMANDS] + traps[:MAX_TRAPS]
        return matches

    def solutions(self, text: str) -> list[Match]:
        """For the errors in a message or a command's output. Another project's count only if they match exactly."""
        seen = signatures(text) if self.solved else []
        words = {word for line in seen for word in line}

        def recurs(known: Sequence[str], project: str) -> bool:
            if not may_hold(words, known):
                return False
            return any(is_same(known, line, exactly=project != self.person.project) for line in seen)

        ids = [
            name
            for name, project, lines in self.solved
            if any(recurs(one.split(), project) for one in lines.split("\n"))
        ]
        found: dict[tuple[str, ...], Match] = {}
        logs = filter(self.person.sees, self.worklogs.with_ids(ids)) if ids else ()
        for log in sorted(logs, key=lambda log: log.project != self.person.project):
            steps = steps_in(log.text)
            for fix in fixes_in(steps):
                errors = [error for error in fix.errors if recurs(signature(error), log.project)]
                if errors:
                    where = "" if log.project == self.person.project else f" in {log.project or 'another chat'}"
                    line = f'Solved{where}: "{shorten(errors[0], 30)}". {_how(fix, steps)}'
                    found.setdefault(tuple(signature(errors[0])), _match(log, line, "same error"))
        return list(found.values())[:MAX_ERRORS]

    def traps_of(self, paths: Sequence[str]) -> list[Match]:
        """A trap may be a folder's, and a path may be given whole or by its end."""

        def meet(path: str, trap: str) -> bool:
            return f"/{trap}/" in f"/{path}/" or trap.endswith(f"/{path}")

        traps = self._traps if paths else []
        return [match for match, own in traps if any(meet(path, one) for path in paths for one in own)][:MAX_TRAPS]

    def not_overtaken(self, found: Sequence[Match]) -> list[Match]:
        """Without a reply that reported on files which a later turn, found too and on its subject, edited again."""
        names = {(match.record.session, match.record.turn) for match in found}
        turns = [(log, steps) for log, steps in self.turns if (log.session, log.turn) in names]
        overtaken = set()
        for (_, later), (log, steps) in combinations(turns, 2):
            edited = set(texts_of(steps, "edited"))
            if edited and edited <= set(texts_of(later, "edited")) and len(_subject(steps) & _subject(later)) >= 2:
                overtaken.add((log.session, log.turn, "assistant"))
        return [one for one in found if (one.record.session, one.record.turn, one.record.role) not in overtaken]

    def left_off(
        self, query: Query, closing: list[Match], own: Sequence[Record], is_running: Callable[[str], bool]
    ) -> list[Match]:
        """The last task on this branch. `closing` is the end of the last chat, and `own` that of this one."""
        person = self.person
        if not person.project:
            return closing
        has_subject = any(one.role == "user" and not read_query(one.text).is_vague for one in own)
        has_begun = has_subject or any(log.session == person.chat for log, _ in self.turns)
        languages = query.languages or detect(lower_words(query.text))
        looks_back = cues.of(cues.Cue.PICK_UP, languages).occur_in(comparable(query.text))
        if has_begun and not looks_back and person.chat:  # "Continue" means this chat's own work.
            return []
        chats_that_worked = {log.session for log, _ in self.turns}
        closing = [match for match in closing if not is_running(match.record.session)]
        talk = [match for match in closing if match.record.session not in chats_that_worked]
        tasks = [(log, steps) for log, steps in self.turns if self._may_go_on(log, steps, is_running)]
        if not tasks:
            return closing if looks_back else talk
        # A question that made the agent run something is still not the task.
        last_chat = [(log, steps) for log, steps in tasks if log.session == tasks[0][0].session]
        log, steps = next((task for task in last_chat if texts_of(task[1], "edited", "ended")), last_chat[0])
        is_named = _is_about(query, " ".join(texts_of(steps, "branch", "task")))
        if not (query.picks_up or looks_back or is_named or texts_of(steps, "ended")):
            return closing
        later = [
            match for match in closing if match.record.at > log.at and (match in talk or match.record.kind == "summary")
        ]
        return [_match(log, _state(steps), "left off"), *later]

    def _may_go_on(self, log: Record, steps: Sequence[Step], is_running: Callable[[str], bool]) -> bool:
        branches = texts_of(steps, "branch")
        if not texts_of(steps, "task") or (branches and self.person.branch not in ("", *branches)):
            return False
        return log.session != self.person.chat and not is_running(log.session)

    @cached_property
    def turns(self) -> list[tuple[Record, list[Step]]]:
        """The last first."""
        logs = self.worklogs.latest(self.person, TURNS_READ)
        if len(logs) == TURNS_READ:
            logs += self.worklogs.latest(self.person, TURNS_READ, solving=True)
        return [(log, steps_in(log.text)) for log in dict.fromkeys(logs)]

    @cached_property
    def solved(self) -> list[tuple[str, str, str]]:
        return self.worklogs.solved(self.person)

    def _commands(self) -> list[Match]:
        """Those that passed where another had failed, with nothing edited between. Not scripts for one use."""
        found: dict[str, Match] = {}
        passed_since: set[str] = set()
        for log, steps in self.turns:
            for fix in fixes_in([step for step in steps if step.kind in ("ran", "failed", "edited")]):
                is_new = fix.failed not in found and fix.passed not in found and fix.failed not in passed_since
                is_other = fix.failed != fix.passed and not re.search(_SCRIPT, fix.passed)
                if is_new and is_other and not texts_of(fix.between, "edited"):
                    task = shorten("".join(texts_of(steps, "task")), 15)
                    line = f'For "{task}", `{fix.failed}` failed, and then `{fix.passed}` passed.'
                    found[fix.failed] = found[fix.passed] = _match(log, line, "command")
            passed_since.update(texts_of(steps, "ran"))
        return list(dict.fromkeys(found.values()))

    @cached_property
    def _traps(self) -> list[tuple[Match, set[str]]]:
        """Each warning of the agent's, with the path that it names and the one whose edit led to it."""
        traps: dict[str, tuple[Match, set[str]]] = {}
        for log, steps in self.turns:
            for place, step in enumerate(steps):
                if step.kind not in ("said", "reply") or not re.search(_WARNS, step.text):
                    continue
                before = [one for one in steps[:place] if one.kind in ("edited", "failed", "ran")][-2:]
                edited = texts_of(before, "edited") if before and before[-1].kind == "failed" else []
                paths = edited + re.findall(_PATH, step.text)[:1]
                if paths:
                    line = step.text if paths[0] in step.text else f"{paths[0]}: {step.text}"
                    traps.setdefault(paths[0], (_match(log, f"Noted: {line}", "trap"), set(paths)))
        return list(traps.values())

    def _findings(self, query: Query) -> Iterator[Match]:
        for log, steps in self.turns:
            task = "".join(texts_of(steps, "task"))
            for found in texts_of(steps, "found"):
                if _is_about(query, f"{task} {found}"):
                    yield _match(log, f'Found, for "{shorten(task, 15)}": {found}', "finding")
            for summary in texts_of(steps, "summary") if log.session != self.person.chat else ():
                sentences = cues.SENTENCE.findall(summary) if _is_about(query, summary) else []
                sentences = [one.strip() for one in sentences if _is_about(query, one)]
                if sentences:
                    yield _match(log, f"From the assistant's summary: {shorten(' '.join(sentences), 100)}", "summary")


def _is_about(query: Query, text: str) -> bool:
    """Whether it holds at least half of what is particular to the message. One word of several must be a number."""
    terms = [term for term in query.terms if not (term.common or term.joins)]
    text = comparable(text)
    held = [term for term in terms if any(True for _ in term.places(text))]
    is_enough = len(held) >= min(2, len(terms)) or any(term.starts[0].isdigit() for term in held)
    return bool(held) and is_enough and len(held) * 2 >= len(terms)


def _subject(steps: Sequence[Step]) -> set[str]:
    terms = read_query(" ".join(texts_of(steps, "task", "reply"))).terms
    return {term.starts[0] for term in terms if not (term.common or term.joins)}


def _how(fix: Fix, steps: Sequence[Step]) -> str:
    said = " ".join(texts_of(fix.between, "said", "found")[:2])
    parts = [f'The assistant said: "{said}"'] if said else []
    edited = texts_of(fix.between, "edited")
    if edited:
        parts.append(f"Edited {', '.join(edited[:MAX_PATHS])}.")
    parts += [f"Ran `{command}`." for command in texts_of(fix.between, "ran")[-2:]]
    if fix.passed:
        parts.append(f"Then `{fix.passed}` passed.")
    if not texts_of(steps[fix.places.stop :], "failed"):
        parts += [f'Reply: "{shorten(reply, 60)}"' for reply in texts_of(steps, "reply")]
    return " ".join(parts)


def _state(steps: Sequence[Step]) -> str:
    """What is still to do comes first, as the end may be cut."""
    branch = "".join(f" on {name}" for name in texts_of(steps, "branch"))
    was_cut = texts_of(steps, "ended")
    parts = [f'Last task{branch}{", cut off before it was done" if was_cut else ""}: "{texts_of(steps, "task")[0]}".']
    parts += [f'Last said: "{said}"' for said in texts_of(steps, "said", "reply")[-1:]]
    commands = [place for place, step in enumerate(steps) if step.kind in ("ran", "failed")]
    if commands and steps[commands[-1]].kind == "failed":
        errors = "".join(f' "{error}"' for error in texts_of(steps[commands[-1] :], "error")[:1])
        parts.append(f"Failing: `{steps[commands[-1]].text}`{errors}.")
    edited = texts_of(steps, "edited")
    if edited:
        parts.append(f"Edited {', '.join(edited[-MAX_PATHS:])}.")
    parts += [f'Found: "{found}"' for found in texts_of(steps, "found")[-1:]]
    return " ".join(parts)


def _match(log: Record, line: str, reason: str) -> Match:
    return Match(replace(log, text=line, peer=log.person), 1, "archive", (reason,))
