"""The period that a question names, such as "last week", and the coming days that a plan names. Both in local time.

Other languages' date words are first put into English, so that there is one grammar.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from ..base.clock import epoch_seconds, local_time
from . import cues
from .cues import Cue, Phrases
from .lexicon import Language

MONTHS = "january february march april may june july august september october november december".split()
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
DAY = 86400

_COUNTS = {word: count for count, word in enumerate("one two three four five six seven eight nine ten".split(), 1)}
_COUNTS |= {"a": 1, "a couple of": 2, "couple of": 2, "a few": 3, "few": 3}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(sorted(_COUNTS, key=len, reverse=True))})"
_UNIT = "(?P<unit>day|week|month|year)"
_MONTH = f"(?P<name>{'|'.join(MONTHS)})"
_ORDINAL = r"(?:st|nd|rd|th|er|\.)?"
_DAY = rf"(?P<day>\d{{1,2}}){_ORDINAL}"
_TO = r" ?(?:-|–|/|~|\bto\b|\band\b|\buntil\b|\btill\b|\bthrough\b) ?"
_LAST_DAY = rf"(?:{_TO}(?P<last>\d{{1,2}}){_ORDINAL}(?![-\d]))?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_ANY_DATE = re.compile(rf"\d|day|week|month|year|night|morning|afternoon|evening|tomorrow|{'|'.join(MONTHS)}")


@dataclass(frozen=True)
class Period:
    start: float
    end: float
    # A month with no year means the latest above all, but that month of any year too.
    month: int | None = None

    def closeness(self, at: float) -> float:
        """1 inside the period. People also tell of things in the week after they happen."""
        if self.start <= at < self.end:
            return 1
        if self.month and local_time(at).month == self.month:
            return 0.8
        return 0.5 if self.end <= at < self.end + 7 * DAY else 0


def _between(start: datetime, end: datetime, month: int | None = None) -> Period:
    # Without their offset, so that a date on the other side of a change to summer time has its own.
    return Period(epoch_seconds(start.replace(tzinfo=None)), epoch_seconds(end.replace(tzinfo=None)), month)


def _days(first: datetime, count: int = 1) -> Period:
    return _between(first, first + timedelta(days=count))


def _months_later(first: datetime, months: int) -> datetime:
    year, month = divmod(first.year * 12 + first.month - 1 + months, 12)
    return first.replace(year=year, month=month + 1)


def _calendar(found: re.Match[str], today: datetime) -> Period:
    parts = found.groupdict()
    if not (parts.get("name") or parts.get("month")):
        start = today.replace(year=int(parts["year"]), month=1, day=1)
        return _between(start, _months_later(start, 12))
    month = MONTHS.index(parts["name"]) + 1 if parts.get("name") else int(parts["month"])
    year = int(parts.get("year") or today.year - (month > today.month))
    start = today.replace(year=year, month=month, day=int(parts.get("day") or 1))
    if parts.get("day"):
        return _days(start, max(int(parts.get("last") or 0) - start.day, 0) + 1)
    return _between(start, _months_later(start, 1), None if parts.get("year") else month)


def _weekend(found: re.Match[str], today: datetime) -> Period:
    """The latest that has begun, or with "last" the latest that is over."""
    back = (today.weekday() - 5) % 7
    if found["which"] == "last" and back < 2:
        back += 7
    return _days(today - timedelta(days=back), 2)


def _this_or_last(found: re.Match[str], today: datetime) -> Period:
    back = int(found["which"] != "this")
    if found["unit"] == "week":
        start = today - timedelta(days=today.weekday() + 7 * back)
        # To many people "last week" is the past seven days, so it runs up to yesterday.
        return _between(start, max(start + timedelta(days=7), today - timedelta(days=1)))
    months = 1 if found["unit"] == "month" else 12
    start = _months_later(today.replace(day=1, month=today.month if months == 1 else 1), -months * back)
    return _between(start, _months_later(start, months))


def _length(found: re.Match[str]) -> int:
    count = found["count"] or "1"
    return _UNIT_DAYS[found["unit"]] * int(_COUNTS.get(count, count))


def _up_to_now(found: re.Match[str], today: datetime) -> Period:
    return _days(today - timedelta(days=_length(found)), _length(found) + 1)


def _ago(found: re.Match[str], today: datetime) -> Period:
    slack = int(_UNIT_DAYS[found["unit"]] * 0.75)
    if "few" in found["count"] or "couple" in found["count"]:
        slack += 1
    return _days(today - timedelta(days=_length(found) + slack), 2 * slack + 1)


def _weekday(found: re.Match[str], today: datetime) -> Period:
    return _days(today - timedelta(days=(today.weekday() - WEEKDAYS.index(found["weekday"]) - 1) % 7 + 1))


def _back(days: int) -> Callable[[re.Match[str], datetime], Period]:
    return lambda _found, today: _days(today - timedelta(days=days))


def _coming_date(found: re.Match[str], today: datetime) -> Period:
    return _calendar(found, _months_later(today.replace(day=1), 11))


def _coming_weekday(found: re.Match[str], today: datetime) -> Period:
    return _days(today + timedelta(days=(WEEKDAYS.index(found["weekday"]) - today.weekday()) % 7))


def _next_week(_found: re.Match[str], today: datetime) -> Period:
    return _days(today + timedelta(days=7 - today.weekday()), 7)


def _coming_weekend(_found: re.Match[str], today: datetime) -> Period:
    return _days(today + timedelta(days=5 - today.weekday()), 2)


Patterns = list[tuple[str, Callable[[re.Match[str], datetime], Period]]]

_DATES = (
    rf"\b{_YEAR}-(?P<month>\d\d)(?:-(?P<day>\d\d){_LAST_DAY})?\b",
    rf"\b{_DAY}{_LAST_DAY} (?:of |de )?{_MONTH}\b(?:,? (?:de )?{_YEAR})?",
    rf"\b{_MONTH} {_DAY}{_LAST_DAY}\b(?:,? ?{_YEAR})?",
)
_UNSPACED_DATE = rf"(?:{_YEAR}[年년] ?)?(?P<month>\d{{1,2}})[月월](?: ?(?P<day>\d{{1,2}})[日号일])?"
_COMING: Patterns = [
    *((date, _coming_date) for date in (*_DATES, _UNSPACED_DATE)),
    (rf"(?<!last )(?<!since )\b(?P<weekday>{'|'.join(WEEKDAYS)})\b", _coming_weekday),
    (r"\btomorrow\b", _back(-1)),
    (r"\b(?:today|tonight)\b", _back(0)),
    (r"\bnext week\b", _next_week),
    (r"\b(?:this|the) weekend\b", _coming_weekend),
]
_PAST: Patterns = [
    *((date, _calendar) for date in _DATES),
    (rf"\b{_MONTH},? (?:of )?{_YEAR}\b", _calendar),
    # "May" and "march" are verbs too, so they need a preposition.
    (rf"\b(?:in|of|during|early|late|mid|since|from|between|(?:last|this)(?! may\b))[ -]{_MONTH}\b", _calendar),
    (_UNSPACED_DATE, _calendar),
    (r"\b(?P<which>this|last|past|the) weekend\b", _weekend),
    (
        rf"\b(?:past|the last(?! \w+ of)|last(?= {_COUNT.replace('?P<count>', '?:')} )) (?:{_COUNT} )?{_UNIT}s?\b",
        _up_to_now,
    ),
    (r"\b(?P<which>this|last) (?P<unit>week|month|year)\b", _this_or_last),
    (rf"\b{_COUNT} {_UNIT}s? ago\b", _ago),
    (r"\bday before yesterday\b", _back(2)),
    (r"\b(?:yesterday|last night)\b", _back(1)),
    (rf"\b(?:last|on|since) (?P<weekday>{'|'.join(WEEKDAYS)})\b", _weekday),
    (rf"\b(?:in|during|of|since) {_YEAR}\b", _calendar),
    (r"\b(?:today|this (?:morning|afternoon|evening))\b", _back(0)),
]


def _in_english(text: str, language: Language) -> str:
    english = language.dates | dict.fromkeys(cues.of(Cue.SINCE, (language,)), "since")
    numbers = re.findall(r"\d+", text)
    for phrase in [phrase for phrase in english if "#" in phrase]:
        english |= {phrase.replace("#", number): english[phrase].replace("#", number) for number in numbers}

    def translate(phrase: str, place: int) -> str:
        name = english[phrase]
        if name in WEEKDAYS or (name in MONTHS and not numbers):
            # Such a name may be another word too, unless it is long or follows a preposition.
            before = text[:place].split()[-1:]
            sure = len(phrase) > 4 or not phrase.isascii() or language.function_words.issuperset(before)
            name = f"{'on' if name in WEEKDAYS else 'in'} {name}" if sure else phrase
        return f" {name} "

    return " ".join(Phrases(english).replaced(text, translate).split())


def _first(text: str, today: datetime, patterns: Patterns = _PAST) -> tuple[Period, str, str] | None:
    """A period, with the text before it and after it."""
    if not _ANY_DATE.search(text):
        return None
    for pattern, read in patterns:
        found = re.search(pattern, text, re.ASCII)
        if not found:
            continue
        try:
            period = read(found, today)
        except (ValueError, OverflowError, OSError):  # Such as "31 February".
            continue
        before = text[: found.start()]
        if found[0].startswith("since"):
            before += "since "
        return period, before, text[found.end() :]
    return None


def _midnight(now: float) -> datetime:
    return local_time(now).replace(hour=0, minute=0, second=0, microsecond=0)


def _translated(text: str, languages: Sequence[Language]) -> str:
    for language in languages:
        text = _in_english(text, language) if language.code != "en" else text
    return text


def coming_days(text: str, now: float, languages: Sequence[Language] = ()) -> Period | None:
    """What a comparable text names, if it is taken to look ahead: "on Friday" is then the next one."""
    found = _first(_translated(text, languages), _midnight(now), _COMING)
    return found[0] if found and found[0].end > now else None


def find_period(text: str, now: float, languages: Sequence[Language] = ()) -> tuple[Period | None, str]:
    """The period in a comparable text, and the text without the words that name it."""
    today = _midnight(now)
    english = _translated(text, languages)
    found = _first(english, today)
    if not found:
        return None, text
    period, before, after = found
    # Two dates with no more than a word between them are the ends of a range.
    bare_month = re.sub(rf"^{_TO}(?={_MONTH}\b(?! \d))", " to in ", after)
    start = _first(before, today)
    end = _first(bare_month, today)
    if end and re.fullmatch(r"\W*\w*\W*(?:the )?", end[1]):
        period, after = Period(min(period.start, end[0].start), max(period.end, end[0].end)), end[2]
    elif start and re.fullmatch(r"\W*\w*\W*(?:the )?", start[2]):
        period, before = Period(min(period.start, start[0].start), max(period.end, start[0].end)), start[1]
    elif re.search(r"\bsince (?:the |in |on )?$", before) or (english != text and after.startswith(" since")):
        period = Period(period.start, max(_days(today).end, period.end))
    return period, re.sub(r"\bsince\b", "", f"{before} {after}")
