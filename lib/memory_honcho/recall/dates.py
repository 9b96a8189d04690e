"""The period that a question names, such as "last week" or "in March", in local time."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

_MONTH_NAMES = "january february march april may june july august september october november december".split()
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_COUNTS = {word: count for count, word in enumerate("a two three four five six seven eight nine ten".split(), 1)}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
_MONTH = f"(?P<name>{'|'.join(_MONTH_NAMES)})"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
# The same periods in other languages, as folded text.
_IN_ENGLISH = {
    "yesterday": "昨天|昨日|어제|вчера",
    "last week": "上周|上週|上个?星期|先週|지난 ?주|на прошлои неделе",
    "last month": "上个?月|先月|지난 ?달|в прошлом месяце",
    "last year": "去年|昨年|작년|в прошлом году",
}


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
        if self.month and datetime.fromtimestamp(at).astimezone().month == self.month:
            return 0.8
        return 0.5 if self.end <= at < self.end + 7 * 86400 else 0


def _between(start: datetime, end: datetime, month: int | None = None) -> Period:
    return Period(start.timestamp(), end.timestamp(), month)


def _months_later(first: datetime, months: int) -> datetime:
    year, month = divmod(first.year * 12 + first.month - 1 + months, 12)
    return first.replace(year=year, month=month + 1)


def _calendar(found: re.Match[str], today: datetime) -> Period:
    parts = found.groupdict()
    if not (parts.get("name") or parts.get("month")):
        start = today.replace(year=int(parts["year"]), month=1, day=1)
        return _between(start, _months_later(start, 12))
    month = _MONTH_NAMES.index(parts["name"]) + 1 if parts.get("name") else int(parts["month"])
    year = int(parts.get("year") or today.year - (month > today.month))
    start = today.replace(year=year, month=month, day=int(parts.get("day") or 1))
    end = start + timedelta(days=1) if parts.get("day") else _months_later(start, 1)
    return _between(start, end, None if parts.get("year") else month)


def _this_or_last(found: re.Match[str], today: datetime) -> Period:
    back = int(found["which"] != "this")
    if found["unit"] in ("week", "weekend"):
        start = today - timedelta(days=today.weekday() + 7 * back)
        # To many people "last week" is the past seven days, so it runs up to yesterday.
        return _between(start, max(start + timedelta(days=7), today - timedelta(days=1)))
    months = 1 if found["unit"] == "month" else 12
    start = _months_later(today.replace(day=1, month=today.month if months == 1 else 1), -months * back)
    return _between(start, _months_later(start, months))


def _ago(found: re.Match[str], today: datetime) -> Period:
    days = _UNIT_DAYS[found["unit"]]
    middle = today - timedelta(days=days * int(_COUNTS.get(found["count"], found["count"])) - 0.5)
    return _between(middle - timedelta(days=days * 0.75), middle + timedelta(days=days * 0.75))


def _day(found: re.Match[str], today: datetime) -> Period:
    weekday = found["weekday"]
    back = (today.weekday() - _WEEKDAYS.index(weekday) - 1) % 7 + 1 if weekday else 1
    return _between(today - timedelta(days=back), today - timedelta(days=back - 1))


_PATTERNS: list[tuple[str, Callable[[re.Match[str], datetime], Period]]] = [
    (rf"\b{_YEAR}-(?P<month>\d\d)(?:-(?P<day>\d\d))?\b", _calendar),
    (rf"\b{_DAY} (?:of )?{_MONTH}\b(?:,? ?{_YEAR})?", _calendar),
    (rf"\b{_MONTH} {_DAY}\b(?:,? ?{_YEAR})?", _calendar),
    (rf"\b{_MONTH},? (?:of )?{_YEAR}\b", _calendar),
    (rf"\b(?:in|of|during|last|this|early|late|mid|since|from)[ -]{_MONTH}\b", _calendar),
    (rf"(?:{_YEAR}[年년] ?)?(?P<month>\d{{1,2}})[月월](?: ?(?P<day>\d{{1,2}})[日号일])?", _calendar),
    (r"\b(?P<which>this|last|past) (?P<unit>week|weekend|month|year)\b", _this_or_last),
    (rf"\b(?P<count>\d{{1,2}}|{'|'.join(_COUNTS)}) (?P<unit>day|week|month|year)s? ago\b", _ago),
    (rf"\b(?:yesterday|last night|last (?P<weekday>{'|'.join(_WEEKDAYS)}))\b", _day),
    (rf"\b(?:in|during|of) {_YEAR}\b", _calendar),
]


def find_period(folded: str, now: float) -> tuple[Period | None, str]:
    """The period, and the text without the words that name it."""
    today = datetime.fromtimestamp(now).astimezone().replace(hour=0, minute=0, second=0, microsecond=0)
    text = folded
    if not text.isascii():
        for english, others in _IN_ENGLISH.items():
            text = re.sub(others, f" {english} ", text)
    for pattern, read in _PATTERNS:
        if found := re.search(pattern, text, re.ASCII):
            try:
                return read(found, today), f"{text[: found.start()]} {text[found.end() :]}"
            except (ValueError, OverflowError, OSError):  # Such as "31 February".
                continue
    return None, folded
