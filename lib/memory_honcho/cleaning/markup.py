"""Takes out what nobody said: escape codes, hosts' markup, a model's reasoning and our own blocks.

All of it runs in linear time.
"""

import re
from bisect import bisect

from ..base.text import fold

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
    tags = _IN_REPLY if reply else _IN_MESSAGE
    closers = _Closers(text)
    kept: list[str] = []
    done = position = 0
    while tag := tags.search(text, position):
        gap = text[position : tag.start()]
        position = tag.end()
        name = (tag["name"] or "").lower()
        closer = closers.after(name, position) if name else None
        if not closer:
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
        last = self._found.get(name)
        if name not in self._found or (last and last.start() < position):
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


# The fence around a block: taking whole blocks out of text, and keeping text from closing any wrapper

OPEN = "<memory-context>"
CLOSE = "</memory-context>"

_TAG = re.compile(r"<\s*+(/?)\s*+memory-context\s*+>", re.IGNORECASE)
_CODE = re.compile(CODE)

# What Unicode calls default ignorable, apart from the tag characters.
_INVISIBLE = (
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f"
    "\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0080-\U000e0fff]+"
)
# What a script or an emoji needs after one of its characters: a variant, and then a joiner or a direction.
_NEEDED = "[\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]?[\u061c\u200b-\u200f]?"
_KEYCAP = "\ufe0f\u20e3"
_BRACKET = r"[<＜﹤](?=([^<＜﹤]*+))"
# These match a tag with its spacing and punctuation left out.
_KNOWN_NAME = f"/*(?:memorycontext|system>|{HOST_TAGS.replace('-', '').replace('_', '')})"
_CLOSER = r"/+\w[^/>]*>|\|\w+\|>"
_HTML_CLOSER = r"/(?:[abipu]|div|span|[uo]l|li|t[dhr]|table|h\d|em|strong|button|form|label|script|style|body|html)>"


def strip_blocks(text: str) -> str:
    """Each closing tag pairs with the nearest open one, so a tag that was only mentioned earlier stays."""
    opened: list[int] = []
    blocks: list[tuple[int, int]] = []
    for tag in _TAG.finditer(text):
        if text[tag.start() - 1 : tag.start()] == "`" == text[tag.end() : tag.end() + 1]:
            continue
        if not tag[1]:
            opened.append(tag.start())
        elif opened:
            start = opened.pop()
            while blocks and blocks[-1][0] > start:
                blocks.pop()
            blocks.append((start, tag.end()))
    if blocks:
        blocks = _unquoted(text, blocks)
    if not blocks:
        return text
    starts = [0, *(end for _, end in blocks)]
    ends = [*(start for start, _ in blocks), len(text)]
    return " ".join(filter(None, (text[start:end].strip() for start, end in zip(starts, ends, strict=True))))


def _unquoted(text: str, blocks: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """A block is a quotation only if one piece of code holds all of it: a stray backtick must not keep it."""
    code = [(0, 0), *(found.span() for found in _CODE.finditer(text))]
    return [(start, end) for start, end in blocks if code[bisect(code, (start, end)) - 1][1] < end]


def disarm_fence(text: str) -> str:
    return _TAG.sub(lambda tag: f"&lt;{tag[0][1:]}", text)


def disarm_tags(text: str) -> str:
    """Stored text as a model may be given it: it hides nothing, and closes no wrapper, whatever a host calls that."""
    if not text.isascii():
        text = re.sub(_INVISIBLE, _needed_part, strip_tag_characters(text))
    return re.sub(_BRACKET, _disarmed_bracket, text)


def _needed_part(run: re.Match[str]) -> str:
    text, start = run.string, run.start()
    if text[max(start - 1, 0) : start].isascii() and not text.startswith(_KEYCAP, start):
        return ""
    needed = re.match(_NEEDED, run[0])
    return needed[0] if needed else ""


def _disarmed_bracket(bracket: re.Match[str]) -> str:
    tag = re.sub(r"[^\w/>|]|_", "", fold(bracket[1]))
    closes = re.match(_CLOSER, tag) and not re.match(_HTML_CLOSER, tag)
    return "&lt;" if closes or re.match(_KNOWN_NAME, tag) else bracket[0]
