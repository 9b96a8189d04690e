"""Whether a message picks up earlier work, or asks how things used to be."""

import re

from ..base.text import fold

_PICKS_UP = re.compile(
    r"""\b(?:carry\ on|go\ on|keep\ going|pick(?:ing)?\ (?:\w+\ )?up\ (?:where|from)|(?:left|leave)\ off|where\ were\ we
          |last\ (?:time|chat|session)|previous\ (?:chat|session|conversation)|what(?:'s|\ is|s)?\ (?:next|left))\b
       | ^\W*(?:(?:ok|okay|please|let'?s)\W+)*(?:continu\w+|resume|weiter\w*|sigamos|продолж\w+)\b
       | 继续 | 続き | 이어서""",
    re.VERBOSE,
)
_ABOUT_THE_PAST = re.compile(r"\b(?:used to|use to|before|previous(?:ly)?|former(?:ly)?|earlier|back then|old)\b|以前")


def picks_up(message: str) -> bool:
    return bool(_PICKS_UP.search(fold(message)))


def is_about_the_past(message: str) -> bool:
    return bool(_ABOUT_THE_PAST.search(fold(message)))
