"""What earlier steps have to say to a turn: solved errors, commands that worked, traps, findings, and the last task."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import combinations
from pathlib import PurePosixPath

from ..base.text import count_tokens, shorten
from ..language import cues
from ..language.lexicon import detect
from ..language.spelling import comparable, lower_words
from ..model.fixes import QUOTED_WORDS, USUAL, Fix, fixes_in, is_same, logged_errors, may_hold, signature, signatures
from ..model.match import Match
from ..model.people import Person
from ..model.records import Record
from ..model.steps import Step, as_text, steps_in, texts_of, with_slashes
from ..store.index import Filters
from ..store.steps import Worklogs
from .query import Query, read_query
from .terms import Term

TURNS_READ = 100  # the project's last, and as many that met an error
TURNS_TO_SOLVE = 3  # after the one that met it
MAX_TRIED = 20  # of the turns that met an error
MAX_ERRORS = 2
MAX_COMMANDS = 5
MAX_TRAPS = 3
MAX_FINDINGS = 2
MAX_PATHS = 5

_WARNS = (
    r"(?i)\b(?:is|are|was|were|gets?|got|be) (?:auto-?|re-?)?(?:generated|overwritten|rendered|vendored|rewritten by)"
    r"|\b(?:is|are) (?:an? |the )?(?:build|compiled|codegen) (?:output|artifact)|\bgenerated (?:from|by|file|code)"
    r"|\b(?:regenerates|rewrites|overwrites) (?:it|th(?:at|is|e) file)\b"
    r"|\b(?:do not|don't|never|must not|should not)(?: be)? (?:hand-)?(?:edit|touch|modif)"
    r"|\b(?:undid|reverted|overwrote|wiped|clobbered) (?:my|the|that|our) (?:edit|change)"
)
_SCRIPT = r"""<<|…| -[ce] ["']"""
_PATH = r"[\w.@-]+(?:/[\w.@-]*\w)+|\b[\w-]{2,}\.[a-z]{1,5}\b"
_TRUNKS = ("", "main", "master", "trunk", "develop", "dev")


@dataclass
class Work:
    """For one turn. Nobody is given steps in a group."""

    worklogs: Worklogs
    person: Person

    def brief(self) -> list[Match]:
        """What a chat in a project starts with."""
        if not self.person.project:
            return []
        return self._commands[:MAX_COMMANDS] + [match for match, _ in self._traps[:MAX_TRAPS]]

    def for_message(self, message: str, query: Query) -> list[Match]:
        """Only a strong match is worth a line."""
        matches = self.solutions(message)
        if self.turns and not (matches or logged_errors(message)):
            matches += self._described_errors(query)
        matches += self.traps_of(re.findall(_PATH, with_slashes(message[:4_000])))
        matches += [match for match in self._commands if _is_about(query, match.record.text)][:MAX_FINDINGS]
        return matches + list(self._findings(query))[:MAX_FINDINGS]

    def search(self, query: Query, filters: Filters, limit: int, tokens: float) -> list[Record]:
        """For a deliberate look, in any project. A prompt and a reply are found as messages."""
        terms, found = _particular(query) or query.terms, []
        words = [term.starts[0] for term in terms]
        for log in self.worklogs.holding(self.person, words, filters, 5 * limit) if words else ():
            steps = steps_in(log.text)
            own = [step for step in steps if step.kind not in ("branch", "task", "reply") and _held(terms, step.text)]
            if own and len(_held(terms, log.text)) * 2 >= len(terms):
                if count_tokens(log.text) > tokens:
                    steps = [step for step in steps if step.kind == "task"] + steps[steps.index(own[0]) :]
                found.append(replace(log, text=shorten(as_text(steps), tokens)))
        return found[:limit]

    def solutions(self, text: str) -> list[Match]:
        """For the errors in a message or a command's output. Another project's count only if they match exactly."""
        met = self.worklogs.errors(self.person) if text else []
        seen = signatures(text) if met else []
        words = {word for line in seen for word in line}

        @cache
        def recurs(known: str, project: str) -> bool:
            if not may_hold(words, known.split()):
                return False
            return any(is_same(known.split(), line, exactly=project != self.person.project) for line in seen)

        ids = [name for name, project, lines in met if any(recurs(line, project) for line in lines.split("\n"))]
        logs = filter(self.person.sees, self.worklogs.with_ids(ids)) if ids else ()
        found: dict[str, Match] = {}
        for log in sorted(logs, key=lambda log: log.project != self.person.project)[:MAX_TRIED]:
            for known, match in self._solved_in(log, partial(recurs, project=log.project)):
                found.setdefault(known, match)
        return list(found.values())[:MAX_ERRORS]

    def _described_errors(self, query: Query) -> list[Match]:
        """One that the message tells of in its own words. If it quotes a part of one, it has pasted another."""
        terms = [term for term in _particular(query) if term.starts[0] not in USUAL]
        quoted = _runs(signature(query.text))
        for log, steps in self.turns:
            errors = " ".join(texts_of(steps, "error"))
            held = _held(terms, " ".join(texts_of(steps, "task", "failed", "error"))) if errors else []
            is_about = len(held) >= max(3, len(terms) / 3) and len(_held(held, errors)) >= 2
            if is_about and quoted.isdisjoint(_runs(signature(errors))):
                return [match for _, match in self._solved_in(log, partial(_held, held))][:1]
        return []

    def fixes_of(self, log: Record) -> tuple[list[Fix], list[Step]]:
        """For this turn's failures, and the steps that they are among: its own, and those that went on from it."""
        steps = steps_in(log.text)
        own = len(steps)
        for later in self.worklogs.after(log, TURNS_TO_SOLVE):
            more = steps_in(later.text)
            if not (self.person.sees(later) and later.project == log.project and _goes_on(steps, more)):
                break
            steps += more
        return [fix for fix in fixes_in(steps) if fix.places.start < own], steps

    def _solved_in(self, log: Record, is_wanted: Callable[[str], object]) -> list[tuple[str, Match]]:
        """Each with its error's signature."""
        fixes, steps = self.fixes_of(log)
        where = "" if log.project == self.person.project else f" in {log.project or 'another chat'}"
        by_end = {}  # Of failures that ended together, the last leaves out most of what did not help.
        for fix in fixes:
            for error in reversed(fix.errors):
                known = " ".join(signature(error))
                if is_wanted(known):
                    line = f'Solved{where}: "{shorten(error, 30)}". {_how(fix, steps)}'
                    by_end[fix.places.stop] = known, _match(log, line, "same error")
        return list(by_end.values())

    def traps_of(self, paths: Sequence[str]) -> list[Match]:
        """A trap may be a folder's, and a path may be given whole or by its end."""

        def meet(path: str, trap: str) -> bool:
            return f"/{trap}/" in f"/{path}/" or trap.endswith(f"/{path}")

        paths = list(map(with_slashes, paths))
        traps = self._traps if paths else []
        return [match for match, own in traps if any(meet(path, one) for path in paths for one in own)][:MAX_TRAPS]

    def not_overtaken(self, found: Sequence[Match]) -> list[Match]:
        """Without a reply that reported on files which a later turn, found too and on its subject, edited again.

        Its prompt goes too if both gave a number, since that is a value which has been changed.
        """
        names = {(match.record.session, match.record.turn) for match in found}
        turns = [(log, steps) for log, steps in self.turns if (log.session, log.turn) in names]
        overtaken = set()
        for (_, later), (log, steps) in combinations(turns, 2):
            edited = set(texts_of(steps, "edited"))
            if edited and edited <= set(texts_of(later, "edited")) and len(_subject(steps) & _subject(later)) >= 2:
                overtaken.add((log.session, log.turn, "assistant"))
                if all(re.search(r"\b\d+\b", "".join(texts_of(one, "task"))) for one in (steps, later)):
                    overtaken.add((log.session, log.turn, "user"))
        return [one for one in found if (one.record.session, one.record.turn, one.record.role) not in overtaken]

    def left_off(
        self, query: Query, closing: list[Match], own: Sequence[Record], is_running: Callable[[str], bool]
    ) -> list[Match]:
        """The last task on this branch. `closing` is the end of the last chat, and `own` that of this one."""
        person = self.person
        if not (person.project and person.private):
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
        # A branch is made for a task, so a chat that begins on it is likely to go on with that.
        is_named = is_named or (person.branch not in _TRUNKS and not own and texts_of(steps, "branch") != [])
        if not (query.picks_up or looks_back or is_named or texts_of(steps, "ended")):
            return closing
        summaries = [one for one in closing if one.record.kind == "summary" and one.record.session == log.session]
        later = [match for match in closing if match.record.at > log.at and match in (*talk, *summaries)]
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
            logs += self.worklogs.latest(self.person, TURNS_READ, with_errors=True)
        return [(log, steps_in(log.text)) for log in dict.fromkeys(logs)]

    @cached_property
    def _commands(self) -> list[Match]:
        """Those that passed where another had failed, with nothing edited between. Not scripts for one use."""
        found: dict[str, Match] = {}
        passed_since: set[str] = set()
        following: dict[str, list[Step]] = {}  # by chat
        for log, steps in self.turns:
            own = [step for step in steps if step.kind in ("ran", "failed", "edited")]
            has_given_up = own and own[-1].kind == "failed"
            fixes = fixes_in(own + following.get(log.session, []) if has_given_up else own)
            following[log.session] = own
            for fix in fixes:
                if fix.places.stop > len(own) and fix.failed.split()[:2] != fix.passed.split()[:2]:
                    continue  # The next turn may be about something else.
                is_new = fix.failed not in found and fix.passed not in found and fix.failed not in passed_since
                is_other = re.sub(r"\d{4,}", "", fix.failed) != re.sub(r"\d{4,}", "", fix.passed)  # Those are ids.
                is_other = is_other and not re.search(_SCRIPT, fix.passed)
                if fix.failed and is_new and is_other and not texts_of(fix.between, "edited"):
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
                edited = [path for path in edited if path in step.text] or edited
                remark = with_slashes(step.text)
                paths = edited + re.findall(_PATH, remark)[:1]
                if paths:
                    line = step.text if paths[0] in remark else f"{paths[0]}: {step.text}"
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


def _particular(query: Query) -> list[Term]:
    return [term for term in query.terms if not (term.common or term.joins)]


def _held(terms: Sequence[Term], text: str) -> list[Term]:
    text = comparable(text)
    return [term for term in terms if any(True for _ in term.places(text))]


def _is_about(query: Query, text: str) -> bool:
    """Whether it holds at least half of what is particular to the message. One word of several must be a number."""
    terms = _particular(query)
    held = _held(terms, text)
    is_enough = len(held) >= min(2, len(terms)) or any(term.starts[0].isdigit() for term in held)
    return bool(held) and is_enough and len(held) * 2 >= len(terms)


def _subject(steps: Sequence[Step]) -> set[str]:
    return {term.starts[0] for term in _particular(read_query(" ".join(texts_of(steps, "task", "reply"))))}


def _goes_on(earlier: Sequence[Step], later: Sequence[Step]) -> bool:
    """Whether a turn runs what had failed, has no subject of its own, or has a word of the one before."""
    if not set(texts_of(earlier, "failed")).isdisjoint(texts_of(later, "ran", "failed")):
        return True
    query = read_query("".join(texts_of(later, "task")))
    before = " ".join(texts_of(earlier, "task", "failed", "error", "said", "reply"))
    return query.is_vague or query.picks_up or bool(_held(_particular(query), before))


def _runs(words: Sequence[str]) -> set[tuple[str, ...]]:
    return {tuple(words[start : start + QUOTED_WORDS]) for start in range(len(words) - QUOTED_WORDS + 1)}


def _how(fix: Fix, steps: Sequence[Step]) -> str:
    """If it took another turn, the reply before that one commonly has the cause."""
    turns = [place for place, step in enumerate(fix.between) if step.kind == "task"]
    before, last = (fix.between[: turns[-1]], fix.between[turns[-1] :]) if turns else ((), fix.between)
    said = " ".join(texts_of(before, "said", "found", "reply")[-2:])
    parts = [f'The assistant said: "{said}"'] if said else []
    parts += [f'Next prompt: "{shorten(task, 25)}"' for task in texts_of(last, "task")]
    said = " ".join(texts_of(last, "said", "found")[:2])
    parts += [f'The assistant said: "{said}"'] if said else []
    edited = texts_of(fix.between, "edited")
    if edited:
        parts.append(f"Edited {', '.join(edited[:MAX_PATHS])}.")
    parts += [f"Ran `{command}`." for command in texts_of(fix.between, "ran")[-2:]]
    if fix.passed:
        parts.append(f"Then `{fix.passed}` passed.")
    rest = [step for step in steps[fix.places[-1] :] if step.kind in ("failed", "reply", "ended")]
    parts += [f'Reply: "{shorten(reply, 60)}"' for reply in texts_of(rest[:1], "reply")]
    return " ".join(parts + _second_thoughts(edited, steps[fix.places[-1] :]))


def _second_thoughts(edited: Sequence[str], later: Sequence[Step]) -> list[str]:
    """The next turn, if the person names a file that the fix changed. They may have refused the fix."""
    starts = [place for place, step in enumerate(later) if step.kind == "task"]
    if not starts or not any(PurePosixPath(path).name in later[starts[0]].text for path in edited):
        return []
    parts = [f'Then the user said: "{shorten(later[starts[0]].text, 40)}"']
    return parts + [f'Reply: "{shorten(reply, 60)}"' for reply in texts_of(later[starts[0] :], "reply")[:1]]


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
