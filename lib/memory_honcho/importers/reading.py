"""Files, on disk or in a zip: their text, their limits, and the values that every format has."""

import io
import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path, PurePath, PureWindowsPath
from typing import IO, Any, TextIO

from ..errors import InputError

MAX_FILE_BYTES = 16 * 2**30
MAX_EXPANSION = 200  # chats pack to about a tenth
ALWAYS_EXPANDED_BYTES = 2**24
MAX_LINE_CHARS = 16_000_000  # the longest message, even with every character escaped
MAX_ZIP_DEPTH = 3
MAX_FRONT_MATTER_LINES = 100

CODE_BLOCKS = "code blocks, which are not facts"

_LAST_SECOND = 1e11  # in the year 5138, so a larger number counts milliseconds
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_NUMBER = re.compile(r"(?!\d{8}$)\d{5,}(?:\.\d+)?")  # eight digits are a date

# Where a value stands in its file, such as "line 3", and the value.
Item = tuple[str, Any]


class BadRecord(Exception):
    """The cause and its fix. `InputFile.refusal` adds where the record is."""


@dataclass(frozen=True)
class InputFile:
    path: Path
    members: tuple[str, ...] = ()  # its name inside the zip at `path`, after those of any zips between

    def __str__(self) -> str:
        return " in ".join([*reversed(self.members), str(self.path)])

    @property
    def place(self) -> PurePath:
        """A zip from Windows may have either kind of slash."""
        return PureWindowsPath(self.members[-1]) if self.members else self.path

    @property
    def modified(self) -> float:
        """The best that is known of when something without a time was said."""
        return round(max(self.path.stat().st_mtime, 0), 6)

    def refusal(self, where: str, problem: object) -> InputError:
        return InputError(f"{self}, {where}: {problem}")

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        try:
            with read_errors(self), ExitStack() as stack:
                yield stack.enter_context(io.TextIOWrapper(self._bytes(stack), "utf-8-sig"))
        except UnicodeDecodeError:
            raise self._not_utf8() from None

    def head(self) -> str:
        """The start of the text, by which its format is known."""
        with self.open() as file:
            head = file.read(65_536)
        if "\0" in head[:8]:  # UTF-16 without a byte-order mark decodes without an error.
            raise self._not_utf8()
        return head.lstrip()

    def lines(self) -> Iterator[tuple[int, str]]:
        with self.open() as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS + 1), ""), 1):
                if len(line) > MAX_LINE_CHARS:
                    raise self.refusal(f"line {number}", f"it has over {MAX_LINE_CHARS:,} characters. Shorten it.")
                yield number, line

    def inside(self) -> list[tuple["InputFile", int]]:
        """What this zip holds, each with its size."""
        with read_errors(self), ExitStack() as stack:
            entries = stack.enter_context(zipfile.ZipFile(self._bytes(stack))).infolist()
        return [(InputFile(self.path, (*self.members, entry.filename)), entry.file_size) for entry in entries]

    def require_expansion(self, size: int, packed: int) -> None:
        self._require_size(size)
        if size > max(ALWAYS_EXPANDED_BYTES, packed * MAX_EXPANSION):
            raise InputError(f"{self} expands more than {MAX_EXPANSION} times, which no export does. Check the zip.")

    def _bytes(self, stack: ExitStack) -> IO[bytes]:
        if not self.members and self.path.suffix.lower() != ".zip":
            self._require_size(self.path.stat().st_size)
        file: IO[bytes] = stack.enter_context(self.path.open("rb"))
        for member in self.members:
            archive = stack.enter_context(zipfile.ZipFile(file))
            entry = archive.getinfo(member)  # zipfile never gives more than an entry declares.
            self.require_expansion(entry.file_size, entry.compress_size)
            if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError(f"{self} is encrypted or packed in an unusual way. Unzip it, and import the folder.")
            file = stack.enter_context(archive.open(entry))
        return file

    def _require_size(self, size: int) -> None:
        if size > MAX_FILE_BYTES:
            raise InputError(f"{self} is larger than {MAX_FILE_BYTES >> 30} GiB. Split it.")

    def _not_utf8(self) -> InputError:
        return InputError(f"{self} is not UTF-8 text. Save it again with the encoding UTF-8.")


@contextmanager
def read_errors(name: object) -> Iterator[None]:
    """A source that cannot be read is the user's input, not our storage."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path and its permissions.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise InputError(f"{name} is a damaged or incomplete zip. Download it again.") from None


def without_front_matter(lines: Iterable[str]) -> Iterator[str]:
    """Markdown's lines, with a blank one for each of the header's."""
    rest = iter(lines)
    head = list(islice(rest, MAX_FRONT_MATTER_LINES))
    rules = [number for number, line in enumerate(head) if line.rstrip() == "---"]
    if len(rules) > 1 and rules[0] == 0 and re.match(r"[\w-]+:(?:\s|$)", head[1]):
        head[: rules[1] + 1] = [""] * (rules[1] + 1)
    return chain(head, rest)


def without_code(lines: Iterable[str], skipped: Counter[str]) -> Iterator[str]:
    """Markdown's lines, with a blank one for each of a code block's."""
    opening = ""
    for line in lines:
        fence = _FENCE.match(line)
        yield "" if opening or fence else line
        if fence and not opening:
            opening = fence[1]
            skipped[CODE_BLOCKS] += 1
        elif fence and line.strip().startswith(opening):
            opening = ""


def moment(value: object, field: str) -> float | None:
    """Seconds since the epoch, from those, from milliseconds or from ISO 8601. A time with no zone is UTC."""
    if isinstance(value, str):
        value = value.strip()
    if value is None or value == "":
        return None
    at = -1.0
    try:
        if isinstance(value, str) and not _NUMBER.fullmatch(value):
            time = datetime.fromisoformat(value.upper().removesuffix("UTC").removesuffix("GMT").rstrip())
            at = (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
        elif isinstance(value, (str, int, float, Decimal)) and not isinstance(value, bool):
            at = float(value) / (1 if float(value) < _LAST_SECOND else 1000)
    except (ValueError, OverflowError):
        pass
    if not 0 <= at < _LAST_SECOND:
        raise BadRecord(f"`{field}` is not a time since 1970. Write it as 2026-03-02T09:30:00Z, or as epoch seconds.")
    return round(at, 6)


def label(value: object, field: str) -> str:
    """A name or an id, which some programs write as a number."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())  # macOS saves an accent as a character of its own.
    if value is None:
        return ""
    if type(value) is not int:
        raise BadRecord(f"`{field}` is not text. Put it in quotes.")
    return str(value)
