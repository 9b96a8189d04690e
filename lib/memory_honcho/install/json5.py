"""Reads JSON5 and notes where each value stands, so that one can be changed without touching the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..errors import InputError

_TOKEN = re.compile(
    r"""(?P<gap>[\s\ufeff]+ | //[^\n]* | /\*.*?\*/)
      | "(?:[^"\\\n]|\\\r\n|\\.)*" | '(?:[^'\\\n]|\\\r\n|\\.)*' | [\w$.+-]+ | .""",
    re.DOTALL | re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(\r\n|.))", re.DOTALL)
_ESCAPED = dict(zip("bfnrtv0", "\b\f\n\r\t\v\0", strict=True)) | {"\n": "", "\r\n": ""}
_WORDS = {"true": True, "false": False, "null": None}


@dataclass
class Node:
    value: Any
    start: int
    end: int
    key_start: int = 0  # where its key begins; in a list, the same as `start`
    comma: int | None = None  # where the comma after it stands
    children: dict[str | int, "Node"] = field(default_factory=dict)


def parse(text: str) -> Node:
    tokens = (token for token in _TOKEN.finditer(f"{text}\n\0") if not token["gap"])  # NUL marks the end.
    root = _value(next(tokens), tokens)
    if (after := next(tokens)).start() <= len(text):
        raise _unexpected(after)
    return root


def _unexpected(token: re.Match[str]) -> InputError:
    line = token.string.rstrip("\n\0").count("\n", 0, token.start()) + 1
    return InputError(f"line {line} is not valid JSON5, or repeats a key")


def _value(token: re.Match[str], tokens: Iterator[re.Match[str]]) -> Node:
    if token[0] not in ("{", "["):
        return Node(_scalar(token), *token.span())
    node, closer = Node(None, *token.span()), "}" if token[0] == "{" else "]"
    token = next(tokens)
    while token[0] != closer:
        key: str | int = len(node.children)
        key_start = token.start()
        if closer == "}":
            key = token[0] if re.fullmatch(r"[\w$]+", token[0]) else _string(token)
            if key in node.children or next(tokens)[0] != ":":
                raise _unexpected(token)
            token = next(tokens)
        child = node.children[key] = _value(token, tokens)
        child.key_start, token = key_start, next(tokens)
        if token[0] == ",":
            child.comma, token = token.start(), next(tokens)
        elif token[0] != closer:
            raise _unexpected(token)
    values = {key: child.value for key, child in node.children.items()}
    node.value, node.end = values if closer == "}" else list(values.values()), token.end()
    return node


def _scalar(token: re.Match[str]) -> Any:
    if token[0] in _WORDS:
        return _WORDS[token[0]]
    try:
        return int(token[0], 0) if re.fullmatch(r"[+-]?(\d+|0[xX]\w+)", token[0]) else float(token[0])
    except ValueError:
        return _string(token)


def _string(token: re.Match[str]) -> str:
    if len(token[0]) < 2 or token[0][0] not in "'\"":
        raise _unexpected(token)
    text = _ESCAPE.sub(lambda m: _ESCAPED.get(m[3], m[3]) if m[3] else chr(int(m[1] or m[2], 16)), token[0][1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")  # Pairs become one character.
