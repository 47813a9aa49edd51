"""What a cell of text looks like, which tells titles and headers from data."""

import re
from enum import Enum, auto
from unicodedata import normalize

MISSING = frozenset(
    {"", ".", "..", "...", ":", "-", "--", "---", "–", "—", "?", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "nd"}
    | {"null", "none", "nil", "missing", "no data", "<na>", "\\n", "#n/a", "#na", "#n/a n/a"}
    | {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
"""Spellings of a missing value, in lower case."""

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
CLOCK = r"(?:\d+ days?,? )?\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[ap]m)?"
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.] ?\d\d?[-/.] ?\d\d(?:\d\d)?",
    rf"(?:[a-z]+,? )?(?:\d\d?\.?[- /]?)?{_MONTH}[- /]?(?:\d\d?(?:st|nd|rd|th)?,?[- /])?\d\d(?:\d\d)?",
    rf"\d{{4}}[- /]?{_MONTH}(?:[- /]\d\d?)?",
)
_PERIODS = r"\d{4}(?:[-/:]\d\d?|[-: ]?[qmw]\d\d?)|q[1-4][- /]?\d{4}|\d\d?/\d{4}|\d{8}[t ]\d\d:?\d\d.*"
UNTIL = r"(?: - \d+[-/.]\d|/\d{4}-\d\d-).*"  # the end of an interval, which is known by its start
DATE = rf"(?i)^(?:(?:{'|'.join(_DAYS)})(?:(?:t|,? +)\d\d?:\d\d.*|{UNTIL})?|{_PERIODS}|{CLOCK})$"

_DIGITS = r"[-+−(]?[$€£¥]? ?-?(?:\d+(?:[.,]\d+|[' ’]\d\d\d)*\.?|[.,]\d+)(?:[ed][-+−]?\d+)?[-)]?"
UNIT = r" ?[%‰$€£¥°a-zA-Zμ][^\d]{0,7}[23]?"
_NUMBER = re.compile(rf"(?i){_DIGITS}|[-+]?inf(?:inity)?|true|false")
PLAIN = re.compile(r"-?[0-9]{1,30}(?:[.,][0-9]{1,30})?")  # most cells, which need no further look
_QUANTITY = re.compile(rf"(?i){_DIGITS}{UNIT}")
_DATE = re.compile(DATE)
LONGEST_VALUE = 64  # characters; a longer cell is text


class Kind(Enum):
    MISSING = auto()
    NUMBER = auto()
    QUANTITY = auto()
    """A number with a unit. It differs from a number so that names such as 3M and 10Y are not taken for data."""
    DATE = auto()
    TEXT = auto()


def tidy(cell: str) -> str:
    """A name or label with one spelling for its accents and spaces."""
    return " ".join(normalize("NFC", cell).split())


def kind_of(cell: str) -> Kind:
    if PLAIN.fullmatch(cell):
        return Kind.NUMBER
    cell = normalize("NFKC", cell).strip()
    if cell.lower() in MISSING:
        return Kind.MISSING
    if len(cell) > LONGEST_VALUE:
        return Kind.TEXT
    if _DATE.match(cell):
        return Kind.DATE
    if _NUMBER.fullmatch(cell):
        return Kind.NUMBER
    return Kind.QUANTITY if _QUANTITY.fullmatch(cell) else Kind.TEXT
