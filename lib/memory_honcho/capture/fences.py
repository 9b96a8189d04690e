"""The `<memory-context>` fence: taking whole blocks out of text, and keeping text from closing one."""

import re
from bisect import bisect

from .markup import CODE

OPEN = "<memory-context>"
CLOSE = "</memory-context>"

_TAG = re.compile(r"<\s*+(/?)\s*+memory-context\s*+>", re.IGNORECASE)
_CODE = re.compile(CODE)
_TAG_START = re.compile(r"[<＜](?=[\s\u200b-\u200d\u2060\ufeff/]*+memory[-_]context)", re.IGNORECASE)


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


def disarm_tags(text: str) -> str:
    return _TAG_START.sub("&lt;", text)
