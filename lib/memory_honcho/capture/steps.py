"""From all that an agent did in a turn to the little that is kept: clean, short, and with no file's contents."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..base.text import one_line, shorten
from ..cleaning import MAX_MESSAGE_CHARS, clean, clean_message
from ..cleaning.redaction import Redactor
from ..model.fixes import error_lines, fixes_in, logged_errors, shows_failure
from ..model.steps import CUT_OFF, Step, as_text, with_slashes
from ..settings.definitions import Settings

MAX_STEPS = 300  # the last of a turn
MAX_CHARS = 5_000  # of a worklog
READ_CHARS = 4_000  # from each end of a text
TOKENS = {"found": 200, "summary": 1_000, "reply": 100, "said": 75, "error": 75}
USUAL_TOKENS = 50

# What these print is a file's contents, and whether they pass proves nothing.
_LOOKS = frozenset(
    """cat head tail less more sed awk nl bat jq yq cut sort uniq tr tee grep egrep rg ag find fd ls tree wc stat file
    diff xxd od strings echo printf cd pwd env printenv export which type true sleep date xargs
    get-content gc get-childitem gci dir get-item select-string sls findstr test-path get-command get-location
    set-location start-sleep write-output write-host set-content add-content""".split()
)
_GIT_LOOKS = r"git (?:-C \S+ |--no-pager )*(?:diff|show|log|status|blame|grep|branch|ls-files|rev-parse|add|commit)\b"
_LOG = r"\.log\b|\blogs?[/\\]"
_QUOTED = r"\"(?:[^\"\\]|\\.)*\"|'[^']*'"
_WRITERS = r"(?i:set-content|add-content|out-file|write-output|write-host)"  # PowerShell's
_CODE = r"(?s)(```|~~~).*?(?:\1|\Z)"
_WORK = ("ran", "failed", "read", "edited", "found", "summary")


def worklog_text(
    steps: Sequence[Step],
    settings: Settings,
    redactor: Redactor,
    *,
    prompt: str,
    reply: str,
    branch: str,
    folder: Path | None,
) -> str:
    """Empty if the agent only talked, and not of an error. With no `reply`, the turn was cut off."""
    if not settings.capture_steps:
        return ""
    task = clean_message(prompt[:MAX_MESSAGE_CHARS], settings, from_user=True, redactor=redactor)
    cleaner = _Cleaner(settings, redactor, folder)
    done = [kept for step in steps[-MAX_STEPS:] for kept in cleaner.kept_of(step)]
    quoted = [Step("error", line) for line in logged_errors(task)]
    has_work = any(step.kind in _WORK for step in done) if reply else bool(steps)
    if not (task and (has_work or quoted)) or any(step.kind == "erased" for step in steps):
        return ""
    end = cleaner.kept_of(Step("reply", reply)) if reply else [Step("ended", CUT_OFF)]
    whole = [Step("branch", cleaner.cleaned(branch)), Step("task", task), *quoted, *done, *end]
    return as_text(_bounded(cleaner.shortened(whole)))


def summary_text(summary: str, settings: Settings, redactor: Redactor) -> str:
    cleaner = _Cleaner(settings, redactor, None)
    return as_text(cleaner.shortened(list(cleaner.kept_of(Step("summary", summary))))) if settings.capture_steps else ""


class _Cleaner:
    """Everything is cleaned before it is cut short, since half a credential would not be known for one."""

    def __init__(self, settings: Settings, redactor: Redactor, folder: Path | None) -> None:
        self._settings = settings
        self._redactor = redactor
        self._spellings = {(str(folder), os.sep), (with_slashes(str(folder)), "/")} if folder else set()

    def kept_of(self, step: Step) -> Iterator[Step]:
        output = self.cleaned(step.output)  # It may show that a word in another step is a secret.
        text = self.cleaned(step.text)
        if step.kind in ("ran", "failed"):
            yield from _command_steps(step.kind, text, output)
        elif step.kind == "edited":
            yield Step(step.kind, with_slashes(text))
        elif step.kind != "saw":
            yield Step(step.kind, re.sub(_CODE, " ", text))

    def cleaned(self, text: str) -> str:
        if len(text) > 2 * READ_CHARS:
            start = text[:READ_CHARS].rpartition(" ")[0]
            end = text[-READ_CHARS:].partition("\n")[2]
            text = f"{start}\n{end}"
        for folder, slash in self._spellings:
            text = text.replace(f"cd {folder} && ", "").replace(folder + slash, "")
        return clean(text, self._settings, self._redactor)

    def shortened(self, steps: Sequence[Step]) -> list[Step]:
        short: list[Step] = []
        for step in steps:
            text = " ".join(one_line(self._redactor.redact_repeats(step.text)).split())
            step = Step(step.kind, shorten(text, TOKENS.get(step.kind, USUAL_TOKENS)))
            if step.text and step not in short[-1:]:
                short.append(step)
        return short


def _command_steps(kind: str, command: str, output: str) -> Iterator[Step]:
    """What follows a command's first line, or is given to `echo`, is commonly a file that it writes."""
    command = command.replace("\\\n", " ").partition("\n")[0]
    command = re.sub(rf"""(?:{_QUOTED})(?= *\| *{_WRITERS})|^@['"]\s*$""", "echo …", command)
    command = re.sub(rf"(\b(?:echo|printf|{_WRITERS})(?: -\w+)? |<<< ?)(?:{_QUOTED}|[^|;&>'\"])+", r"\1… ", command)
    hides_exit_code = re.search(r"[|;]", re.sub(_QUOTED, "", command))
    command = re.sub(r"(?: 2>&1)?(?: \| (?:head|tail)\b[^|;&]*)?$", "", command)
    parts = [part.strip() for part in re.split(r"&&|\|\||;", re.sub(_QUOTED, "''", command)) if part.strip()]
    looks = [part for part in parts if part.split()[0].lower() in _LOOKS or re.match(_GIT_LOOKS, part)]
    if len(looks) == len(parts):
        kind, lines = "read", logged_errors(output) if re.search(_LOG, command) else []
        if not lines:
            return
    elif kind == "failed" or (hides_exit_code and shows_failure(output)):
        kind, lines = "failed", error_lines(output)
        if not (lines or looks):  # A program's last line commonly says why it gave up.
            lines = [line for line in output.splitlines()[-1:] if not line.startswith("Exit code")]
    else:
        lines = [] if looks else logged_errors(output)
    yield Step(kind, command)
    yield from (Step("error", line) for line in lines)


def _bounded(steps: Sequence[Step]) -> list[Step]:
    """A long turn keeps its start and its end, then how errors were solved, and then its last steps."""
    solving = set()
    for fix in fixes_in(steps):
        solving.update([*fix.places[:6], *fix.places[-2:]])

    def need(place: int) -> tuple[bool, bool, int]:
        return place < 2 or place >= len(steps) - 6, place in solving, place

    kept, room = [], MAX_CHARS
    for place in sorted(range(len(steps)), key=need, reverse=True):
        room -= len(as_text([steps[place]])) + 1
        if room < 0:
            break
        kept.append(place)
    return [steps[place] for place in sorted(kept)]
