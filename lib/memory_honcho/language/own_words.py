"""Which parts of a message the person wrote, sentence by sentence. The tools and the learner share these meanings."""

import re
from collections.abc import Collection, Sequence

from ..base.text import UNSPACED, fold, one_line
from .lexicon import Language, detect
from .spelling import lower_words

MAX_CHARS = 4_000  # of each end of a message; the middle of a longer one is pasted
MAX_SEARCH = 20_000_000  # Each tag's end may be sought through the whole message. Past this, only its start counts.
PASTE = "[…]"

# A paste that is never closed runs to the end. A tag in mid-line may be code, as in `List<String>`, so it must close.
_PASTED = re.compile(
    r"""(?P<fence>`{3,}+|~{3,}+|"{3}|'{3}) .*? (?:(?P=fence)|\Z)
      | ^[ \t]*+ <(?P<block>[^\W\d][\w:-]*+)(?:\s[^<>]*+)?> .*? (?:</(?P=block)\s*>|\Z)
      | <(?P<tag>[^\W\d][\w:-]*+)(?:\s[^<>]*+)?> (?:.*? </(?P=tag)\s*> | [ \t]*+\n.*)
      | ^[ \t]*+ >[^\n]*""",
    re.VERBOSE | re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
# A quotation is passed over whole, and "e.g." or "Dr." ends nothing.
_QUOTATION_OR_END = re.compile(
    r"""(?<!\w)"[^"]*" | “[^“”]*” | «[^«»]*» | 「[^「」]*」
      | (?P<end> (?:[!?؟।]|(?<!\b\w)(?<!\b[A-Z][a-z])(?<!\bMrs)(?<!\betc)(?<!\bvs)(?<!\.)\.)(?=\s) | [。！？] | \n)""",
    re.VERBOSE,
)
_BULLET = re.compile(r"(?:[-*+•]|\d{1,2}[.)])\s+")
_CLOSED = tuple(".!?؟।。！？")
_WORD = rf"[{UNSPACED}]|[^\W{UNSPACED}]+"

RARE_RANK = 1_000  # among a language's words, by frequency
_CAPITAL = r"[A-ZÀ-ÞА-Я][^\W\d_]{2,}"
# A first word is a name in "Maria has moved", but not in "Manager is Maria".
_NAME = re.compile(rf"(?<=[\w,] ){_CAPITAL}|^{_CAPITAL}(?= (?:is|has|was) [a-z]|['’]s\b)")
_ADDRESS = re.compile(r"\w@\w|[/~]\w+[/.]\w|[a-z]{2}\.[a-z]{2}")
# A model may work these out from a date, or use them for the speaker.
DERIVABLE_NAMES = """january february march april may june july august september october november december
    monday tuesday wednesday thursday friday saturday sunday user"""


def typed(message: str) -> str:
    """The message with a mark in place of each paste."""
    if message.count("<") * len(message) > MAX_SEARCH:
        message = "".join([*pieces(message[:MAX_CHARS])[:-1], f"\n\n{PASTE}"])
    text = _PASTED.sub(PASTE, message)
    if len(text) <= 2 * MAX_CHARS:
        return text
    start = pieces(text[:MAX_CHARS])[:-1]
    end = pieces(text[-MAX_CHARS:])[1:]
    return "".join([*start, f"\n\n{PASTE}\n\n", *end])


def pieces(text: str) -> list[str]:
    """Cut after each sentence and line, so that they join up to `text` again."""
    cuts = [found.end() for found in _QUOTATION_OR_END.finditer(text) if found["end"]]
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def sentences(message: str) -> list[str]:
    """Those outside any paste. Each line of a list has its lead-in, since that may be "Never do these:"."""
    found: list[str] = []
    lead_in, previous, starts_line = "", "", True
    for piece in pieces(typed(message)):
        line = one_line(piece)
        bullet = _BULLET.match(line) if starts_line else None
        is_open = bool(previous) and not previous.endswith(_CLOSED)
        if line == PASTE or (starts_line and not line and not previous.endswith(":")):  # A paragraph has ended.
            lead_in, previous = "", ""
        elif line and is_open and not bullet and _goes_on(previous, line):
            found[-1] += f" {line}"
            previous = line
        elif line:
            if not lead_in and is_open and (bullet or previous.endswith(":")):
                lead_in = found[-1]
            found.append(f"{lead_in} {line[bullet.end() if bullet else 0 :]}".strip())
            previous = line
        starts_line = piece.endswith("\n")
    return found


def _goes_on(previous: str, line: str) -> bool:
    """Whether the two are one sentence that was wrapped."""
    return previous.endswith(",") or (line[0].islower() and not previous.endswith(":"))


def words(text: str) -> list[str]:
    return re.findall(_WORD, fold(text))


def wording(text: str) -> str:
    """The same for two texts with the same words in the same order."""
    return " ".join(words(text))


def around(quote: str, said: Sequence[str]) -> slice | None:
    """The fewest whole sentences that hold the quote word for word, so that no "never" or "unless" is cut off."""
    wanted = wording(quote)
    wordings = [f" {wording(sentence)}" for sentence in said]
    start = f"{''.join(wordings)} ".rfind(f" {wanted} ")
    if not wanted or start < 0:
        return None
    covered, position = [], 0
    for number, one in enumerate(wordings):
        if position <= start + len(wanted) and position + len(one) > start:
            covered.append(number)
        position += len(one)
    return slice(covered[0], covered[-1] + 1)


def as_request(said: Sequence[str]) -> str:
    return " ".join(said).removesuffix(".").removesuffix("。")


def names(text: str, spoken: Collection[Language] = ()) -> list[str]:
    """None in German, where every noun has a capital. `spoken` is the writer's languages, if those are known."""
    if any(language.code == "de" for language in spoken or detect(lower_words(text))):
        return []
    return [name for name in _NAME.findall(text) if fold(name) not in DERIVABLE_NAMES.split()]


def names_in(text: str) -> str:
    """Its names, addresses and paths, none of which a model can have worked out for itself."""
    return " ".join([*names(text), *(word for word in text.split() if _ADDRESS.search(word))])
