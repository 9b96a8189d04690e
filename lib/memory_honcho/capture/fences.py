"""The `<memory-context>` fence: taking whole blocks out of text, and keeping text from closing any wrapper."""

import re
from bisect import bisect

from ..base.text import fold
from .markup import CODE, HOST_TAGS, strip_tag_characters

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
    if not blocks or not (blocks := _unquoted(text, blocks)):
        return text
    starts, ends = [0, *(end for _, end in blocks)], [*(start for start, _ in blocks), len(text)]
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
