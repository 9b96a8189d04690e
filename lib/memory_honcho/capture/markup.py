"""Takes out what nobody said: escape codes, hosts' markup and a model's reasoning. All of it runs in linear time."""

import re

# Code blocks and backticks, in which a tag is only quoted.
CODE = r"(?P<fence>`{3,6}+|~{3,6}+)(?s:.*?)(?P=fence)|`[^`\n]++`"

HOST_TAGS = (
    "system-reminder|task-notification|user-prompt-submit-hook|ide_opened_file|ide_selection|environment_context"
    "|command-name|command-message|command-args|local-command-(?:caveat|stdout|stderr)|bash-(?:input|stdout|stderr)"
)
_REASONING = "think|thinking|thought|reasoning|reasoning_scratchpad"
# These wrap somebody's own words, so only the tags go.
_WRAPPERS = ("command-args", "bash-input", "final")

# The last branch leaves no ESC behind, so taking one code out cannot make another.
_ESCAPE = re.compile(
    r"""(?:\x1b\[|\x9b(?=\d)) [0-?]*+ [ -/]*+ [@-~]
      | \x1b[\]PX^_] [^\x07\x1b\n]*+ (?:\x07|\x1b\\)
      | \x1b (?:[()*+\#%][0-~] | [78=>DEMc\\])?""",
    re.VERBOSE,
)
_FLAGS = "|".join(
    "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in f"gb{region}\x7f")
    for region in ("eng", "sct", "wls")
)
_ANY_CASE = re.IGNORECASE | re.ASCII
_IN_MESSAGE = re.compile(rf"{CODE}|<(?P<name>{HOST_TAGS})>", _ANY_CASE)
_IN_REPLY = re.compile(rf"{CODE}|<(?P<name>{HOST_TAGS}|(?P<models>{_REASONING}|final))>", _ANY_CASE)
_CUT_OFF_REASONING = re.compile(rf"\s*+<(?:{_REASONING})>(?:\s*\Z|[\r\n]|(?u:\w))", _ANY_CASE)
_REASONING_TAG = re.compile(rf"{CODE}|<(?P<slash>/?)(?:{_REASONING})>", _ANY_CASE)
_IN_A_SENTENCE = re.compile(r"""[ "'(“‘]<[^>]++>(?: [a-z]|[.,;:?!)"'”’])""")
_LINE_END = re.compile(r"[ \t]*+(?:[\r\n<]|\Z)")
_SILENT = re.compile(r"[\s*_`]*+(?:NO[_ ]REPLY|(?i:no_reply|\[silent\])|ANNOUNCE_SKIP|REPLY_SKIP)[\s*_`.!]*+")


def strip_escapes(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text or "\x9b" in text else text


def strip_tag_characters(text: str) -> str:
    """A model reads these as letters, and no person sees them. Only three flags are spelt with them."""
    return text if text.isascii() else re.sub(f"({_FLAGS})|[\U000e0000-\U000e007f]", r"\1", text)


def is_silent(reply: str) -> bool:
    """Whether this is a host's token for "say nothing"."""
    return bool(_SILENT.fullmatch(reply))


def strip_markup(text: str, *, reply: bool) -> str:
    """An element goes if it stands apart, as hosts and models write them. One inside a sentence is a mention."""
    if "<" not in text:
        return text
    tags, closers = _IN_REPLY if reply else _IN_MESSAGE, _Closers(text)
    kept: list[str] = []
    done = position = 0
    while tag := tags.search(text, position):
        gap, position = text[position : tag.start()], tag.end()
        if not (name := (tag["name"] or "").lower()) or not (closer := closers.after(name, position)):
            continue
        _, newline, indent = gap.rpartition("\n")
        leads = not indent.strip() and (newline or tag.start() - len(gap) == done)
        if leads or (not (reply and tag["models"]) and _ends_line(text, tag, closer)):
            kept += [text[done : tag.start()], text[position : closer.start()] if name in _WRAPPERS else ""]
            done = position = closer.end()
    rest = text[done:]
    if reply and _CUT_OFF_REASONING.match(rest):
        rest = ""
    return _joined([*kept, rest]) if kept else rest


def strip_planning(text: str) -> str:
    """Where a chat template opens the reasoning itself, the model writes only the closing tag."""
    start, opened = 0, False
    for tag in _REASONING_TAG.finditer(text):
        if tag["slash"] is None:
            continue
        if tag["slash"] and not opened and not _IN_A_SENTENCE.match(text, max(tag.start() - 1, 0)):
            start = tag.end()
        opened = not tag["slash"]
    return text[start:]


class _Closers:
    """Remembers each search, so that many opening tags do not each read the rest of the text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._found: dict[str, re.Match[str] | None] = {}

    def after(self, name: str, position: int) -> re.Match[str] | None:
        if name not in self._found or ((last := self._found[name]) and last.start() < position):
            unquoted = re.compile(f"</{name}>(?!(?<=`</{name}>)`)", _ANY_CASE)
            self._found[name] = unquoted.search(self._text, position)
        return self._found[name]


def _ends_line(text: str, tag: re.Match[str], closer: re.Match[str]) -> bool:
    """Whether a host appended this element to a line of the user's."""
    if text.startswith(" ", tag.end()) or text.find(tag[0], tag.end(), closer.start()) >= 0:
        return False
    return bool(_LINE_END.match(text, closer.end()))


def _joined(pieces: list[str]) -> str:
    """Never end to end, which could make one word, key or tag of two halves."""
    return "\n".join(filter(None, map(str.strip, pieces)))
