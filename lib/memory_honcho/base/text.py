"""How text is compared, counted and named."""

import hashlib
import re
import unicodedata

ELLIPSIS = "…"

HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
HIRAGANA = "\u3041-\u309f"
KATAKANA = "\u30a1-\u30fa\u30fc-\u30ff"
HANGUL = "\uac00-\ud7a3"
SOUTH_EAST_ASIAN = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"
# Scripts in which spaces do not mark off words. Korean has spaces, but glues particles on.
UNSPACED = HAN + HIRAGANA + KATAKANA + HANGUL + SOUTH_EAST_ASIAN

# A pattern with such wide classes takes milliseconds to compile, so it is kept as text for `re` to compile on use.
_WIDE = f"[\u1100-\u11ff\u2e80-\u33ff\uff00-\uffef{HAN}{HANGUL}]+"
_ACCENTS = re.compile("[\u0300-\u036f]")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")
_SURROGATE = re.compile("[\ud800-\udfff]")
_LEGAL_ID = re.compile(r"[A-Za-z0-9_-]{1,100}")


def fold(text: str) -> str:
    """Drop the differences of case, accent and width."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())))


def plain(text: str) -> str:
    """Fold, and drop the differences of spacing and of Honcho's defused special tokens too."""
    return " ".join(fold(text).replace("\u200b", "").split())


def is_unspaced(word: str) -> bool:
    return not word.isascii() and bool(re.match(f"[{UNSPACED}]", word))


def digest(*parts: str) -> str:
    joined = "".join([f"{len(part)}:{part}" for part in parts])
    return hashlib.sha256(joined.encode(errors="surrogatepass")).hexdigest()[:20]


def fingerprint(text: str) -> str:
    """The same for two texts that are repeats of each other."""
    return digest(plain(text).rstrip(".!。！ "))


def count_tokens(text: str) -> float:
    wide = 0 if text.isascii() else len(text) - len(re.sub(_WIDE, "", text))
    return wide + (len(text) - wide) / 4


def encodable(text: str) -> str:
    """No file or request can hold a lone surrogate."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def one_line(text: str) -> str:
    """Leave no line break or escape code with which text could pose as anything but text."""
    return _CONTROLS.sub(" ", encodable(text)).strip()


def id_stem(name: str) -> str:
    return re.sub(r"[^a-z0-9_]+", "-", fold(name[:200])).strip("-")[:80] or "id"


def safe_id(name: str, *scope: str) -> str:
    """An id that Honcho accepts: the name itself, or a readable stem and a digest that keeps it distinct."""
    if not scope and _LEGAL_ID.fullmatch(name):
        return name
    name = unicodedata.normalize("NFC", name)  # macOS saves an accent as a character of its own.
    return f"{id_stem(name)}-{digest(name, *scope)[:16]}"


def split_text(text: str, limit: int) -> list[str]:
    """Parts that join up to `text` again, broken after whitespace where the last fifth of a part has any."""
    parts = []
    start = 0
    while len(text) - start > limit:
        end = start + limit
        space = max(text.rfind(char, end - limit // 5, end) for char in " \n\t\u3000")
        end = space + 1 if space >= 0 else end
        parts.append(text[start:end])
        start = end
    return [*parts, text[start:]]


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun.removesuffix('y')}ies" if noun.endswith("ry") else f"{count:,} {noun}s"


def shorten(text: str, tokens: float) -> str:
    """The start of a text, up to the end of a sentence where one is near."""
    if count_tokens(text) <= tokens:
        return text
    start = text[: int(max(tokens, 0) * 4)]
    while start and count_tokens(start) > tokens - 1:
        start = start[: len(start) * 9 // 10]
    if not start:
        return ""
    sentence_end = max(start.rfind(mark, len(start) // 2) + 1 for mark in (". ", "。", "\n", "! ", "? "))
    word_end = max(start.rfind(" "), 0)
    end = sentence_end or word_end or len(start)
    return f"{start[:end].rstrip()} {ELLIPSIS}"


def excerpt(text: str, start: int, end: int) -> str:
    """A part of a text, with an ellipsis on each side where there is more."""
    before = ELLIPSIS if start > 0 else ""
    after = ELLIPSIS if end < len(text) else ""
    return before + text[start:end] + after
