"""The calendar fields of one date or period, such as 3 Apr 2025, 03/04/25, 2021-W01 or Q1 2010."""

import datetime
import re
from typing import Literal, NamedTuple

from evonet.data.schema import ValueFormat

_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY_NAMES = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAY = re.compile(r"((?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?)\.?,? +")
_NAME = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_YEAR = r"(?P<year>\d{4})"
_RECENT_YEAR = r"(?P<year>[12]\d{3})"  # where the rest of the pattern could also be a code
_ANY_YEAR = r"'?(?P<year>\d{4}|\d\d)"
_MONTH = r"(?P<month>\d\d?)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_QUARTER = r"(?:q|qtr ?|quarter )(?P<quarter>[1-4])"
_WEEK = r"(?:w|wk ?|week |[ck]w ?)(?P<week>\d\d?)"

# "day": a full date. "period": the first day of a month, quarter or week. "packed": also a valid number.
Precision = Literal["day", "period", "packed"]
_PATTERNS_BY_PRECISION: dict[Precision, tuple[str, ...]] = {
    "day": (
        rf"{_YEAR}[-/.年] ?{_MONTH}[-/.月] ?{_DAY}[.日]?",
        rf"{_DAY}(?: of)?[-./ ]*{_NAME}[-/, ]*{_ANY_YEAR}",
        rf"{_NAME}[-/ ]{_DAY}[-/, ]+{_ANY_YEAR}",
        rf"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}",
        rf"{_YEAR}-?{_WEEK}-(?P<weekday>[1-7])",
    ),
    "period": (
        rf"{_YEAR}-{_MONTH}-{_DAY}/\d{{4}}-\d\d-\d\d",  # as pandas writes a week
        rf"{_RECENT_YEAR}[-/](?P<month>\d\d)",
        rf"{_RECENT_YEAR}(?:[- ]?m|年){_MONTH}月?",
        rf"{_MONTH}/{_RECENT_YEAR}",
        rf"(?P<month>\d\d)-{_RECENT_YEAR}",
        rf"{_NAME}[-/, ]*{_ANY_YEAR}",
        rf"{_YEAR}[-/ ]?{_NAME}",
        rf"{_RECENT_YEAR}[-/:._ ]?{_QUARTER}",
        rf"{_QUARTER}[-/, ]+{_ANY_YEAR}",
        rf"{_QUARTER}(?:'(?=\d\d$)|(?=[12]\d{{3}}$)){_ANY_YEAR}",
        rf"(?P<quarter>[1-4])q[- ]?{_ANY_YEAR}",
        rf"{_RECENT_YEAR}[- ][hs](?P<half>[12])",
        rf"{_RECENT_YEAR}[-/_ ]?{_WEEK}",
        rf"{_WEEK}[-/, ]+{_RECENT_YEAR}",
    ),
    "packed": (rf"{_RECENT_YEAR}(?:(?P<month>[01]\d)(?P<day>[0-3]\d)?)?(?:\.0)?",),
}
_PATTERNS = [
    (re.compile(pattern, re.ASCII), precision)
    for precision, patterns in _PATTERNS_BY_PRECISION.items()
    for pattern in patterns
]
_THREE_NUMBERS = re.compile(r"(\d\d?)([-/]|\. ?)(\d\d?)(?:\2|\. ?)(\d{4}|\d\d)\.?", re.ASCII)
_NAME_BETWEEN_NUMBERS = re.compile(rf"(\d\d)[-/ ]{_NAME}[-/ ](\d\d)", re.ASCII)
_NAME_AND_NUMBER = re.compile(rf"(?i){_NAME}[-/ ]?(?P<number>\d\d?)", re.ASCII)
_LEAP_CENTURY = 2000  # for validating a date before its century is known


class DateFields(NamedTuple):
    year: int  # below 100 if it was written with two digits
    month: int
    day: int

    def to_date(self, century_start: int = _LEAP_CENTURY) -> datetime.date | None:
        """Return the date if it exists. A two-digit year falls in the 100 years from `century_start`."""
        year = self.year if self.year >= 100 else century_start + (self.year - century_start) % 100
        try:
            return datetime.date(year, self.month, self.day)
        except ValueError:
            return None


class DateText(NamedTuple):
    """The valid readings of a date, by date order. The key None means that the order is evident."""

    readings: dict[ValueFormat | None, DateFields]
    precision: Precision = "day"
    weekday: int | None = None  # as written before the date, with Monday as 0
    has_dots: bool = False


def parse_date_text(text: str, requested_order: ValueFormat | None = None) -> DateText | None:
    """Return the readings of `text`, which has no time of day, or None if it has no date's shape."""
    text = " ".join(text.lower().split())
    weekday = None
    if match := _WEEKDAY.match(text):
        weekday = _WEEKDAY_NAMES.index(match[1][:3])
        text = text[match.end() :]
    if match := _THREE_NUMBERS.fullmatch(text):
        first, second, third = (int(match[group]) for group in (1, 3, 4))
        readings: dict[ValueFormat | None, DateFields] = {
            "dmy": DateFields(third, second, first),
            "mdy": DateFields(third, first, second),
        }
        if len(match[1]) == len(match[4]) == 2:
            readings["ymd"] = DateFields(first, second, third)
        return DateText(_select_valid(readings), "day", weekday, has_dots="." in match[2])
    if requested_order == "ymd" and (match := _NAME_BETWEEN_NUMBERS.fullmatch(text)):
        fields = DateFields(int(match[1]), _MONTH_NAMES.index(match["name"][:3]) + 1, int(match[3]))
        return DateText(_select_valid({None: fields}), "day", weekday)
    for pattern, precision in _PATTERNS:
        if match := pattern.fullmatch(text):
            return DateText(_select_valid({None: _get_fields(match.groupdict())}), precision, weekday)
    return None


def _select_valid(readings: dict[ValueFormat | None, DateFields]) -> dict[ValueFormat | None, DateFields]:
    return {order: fields for order, fields in readings.items() if fields.to_date()}


def _get_fields(groups: dict[str, str | None]) -> DateFields:
    numbers = {name: int(value) for name, value in groups.items() if value and name != "name"}
    year = numbers["year"]
    if "week" in numbers:
        try:
            date = datetime.date.fromisocalendar(year, numbers["week"], numbers.get("weekday", 1))
        except ValueError:
            return DateFields(year, 0, 0)
        return DateFields(date.year, date.month, date.day)
    if name := groups.get("name"):
        month = _MONTH_NAMES.index(name[:3]) + 1
    elif "quarter" in numbers:
        month = 3 * numbers["quarter"] - 2
    elif "half" in numbers:
        month = 6 * numbers["half"] - 5
    else:
        month = numbers.get("month", 1)
    return DateFields(year, month, numbers.get("day", 1))


def is_month_and_day_list(texts: list[str]) -> bool:
    """Return whether values such as Jan-24 in `texts` are days of unknown years rather than months."""
    matches = [match for text in texts if (match := _NAME_AND_NUMBER.fullmatch(text.strip()))]
    numbers = {int(match["number"]) for match in matches}
    months = {match["name"][:3].lower() for match in matches}
    if 2 * len(matches) < len(texts) or not numbers or min(numbers) < 1 or max(numbers) > 31:
        return False
    # Years each have most months, or one fixed month. Days fill a month, or are spread over 1 to 31.
    is_unpadded = any(len(match["number"]) == 1 for match in matches)
    return is_unpadded or (max(numbers) >= 28 and min(numbers) <= 7 and len(numbers) > len(months))
