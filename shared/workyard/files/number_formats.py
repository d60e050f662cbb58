"""The text that a spreadsheet shows for a number or a date, given the cell's format."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

from workyard.files.moments import MONTHS, WEEKDAYS

_TOKEN = re.compile(
    r'"[^"]*"|\[[^]]*]|[\\_*].|general|am/pm|e[+-]|y+|m+|d+|h+|s+|.', re.IGNORECASE | re.DOTALL
)
_PLACEHOLDERS = frozenset("0#?")
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)
# Spreadsheets show these in the reader's own regional style, which the file does not record.
_REGIONAL_DATE = re.compile(r"mm-dd-yy$|m/d/yy h:mm$|\[\$-(?:F[48]00|x-sys)", re.IGNORECASE)


def shown_number(number: float, number_format: str) -> str:
    # A sheet keeps 15 digits, so 0.1 + 0.2 shows as 0.3.
    value = Decimal(number if isinstance(number, int) else f"{number:.15g}")
    if number_format == "General" or not value.is_finite():
        return f"{value:f}"
    sections = _sections(number_format)
    if not sections:
        return f"{value:f}"
    if value < 0 and len(sections) > 1:
        return _fill(sections[1], -value)
    if value == 0 and len(sections) > 2:
        return _fill(sections[2], value)
    return "-" * (value < 0) + _fill(sections[0], abs(value))


@lru_cache(maxsize=256)
def _sections(number_format: str) -> list[list[str]]:
    """The tokens for positive, negative and zero values; none for a format to be passed over."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token.lower() in ("e+", "e-") or token.startswith(("[<", "[>", "[=")):
            return []
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    is_fraction = "/" in sections[0] and "?" in sections[0]
    return [] if is_fraction else sections


def _fill(tokens: list[str], value: Decimal) -> str:
    point = tokens.index(".") if "." in tokens else len(tokens)
    slots = [i for i, token in enumerate(tokens) if token in _PLACEHOLDERS]
    whole_slots = [i for i in slots if i < point]
    decimal_slots = slots[len(whole_slots) :]
    shown = [f"{value:f}" if t.lower() in ("general", "@") else _literal(t) for t in tokens]
    if not slots:
        return "".join(shown).strip()

    commas = [i for i, token in enumerate(tokens) if token == "," and i > slots[0]]
    thousands = sum(i > slots[-1] for i in commas)
    value = value.scaleb(2 * tokens.count("%") - 3 * thousands, _ROUNDING)
    rounded = _ROUNDING.quantize(value, Decimal(1).scaleb(-len(decimal_slots)))
    whole, _, decimals = f"{rounded:f}".partition(".")
    whole = whole.lstrip("0").zfill(sum(tokens[i] == "0" for i in whole_slots))
    decimals = decimals.rstrip("0").ljust(sum(tokens[i] == "0" for i in decimal_slots), "0")
    if len(commas) > thousands:
        whole = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", whole)

    for i in slots + commas:
        shown[i] = ""
    for i, digit in zip(decimal_slots, decimals, strict=False):
        shown[i] = digit
    for i in reversed(whole_slots[1:]):
        whole, shown[i] = whole[:-1], whole[-1:]
    first = whole_slots[0] if whole_slots else point
    shown[first] = whole + shown[first]
    return "".join(shown).strip()


def _literal(token: str) -> str:
    match token[0]:
        case '"':
            return token[1:-1]
        case "\\":
            return token[1:]
        case "[":
            return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
        case "_" | "*":
            return ""  # Padding, which only lines cells up.
        case _:
            return token


def shown_time(value: date | time | timedelta, number_format: str) -> str:
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
        clock = f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}"
        return f"{clock}:{seconds:02}" if "s" in number_format.lower() else clock
    if isinstance(value, time):
        moment = datetime.combine(date.min, value)
    else:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    if _REGIONAL_DATE.match(number_format):
        day = "" if isinstance(value, time) else f"{moment.date()} "
        return (day + (f"{moment:%H:%M:%S}" if "h" in number_format.lower() else "")).strip()
    hour_of_12 = moment.hour % 12 or 12
    return _time_template(number_format).format(
        t=moment,
        yy=moment.year % 100,
        month=MONTHS[moment.month - 1],
        weekday=WEEKDAYS[moment.weekday()],
        hour=hour_of_12 if "am/pm" in number_format.lower() else moment.hour,
        half="AM" if moment.hour < 12 else "PM",
        fraction=f"{moment.microsecond:06}",
    )


_TIME_FIELDS = frozendict(
    {
        "y": "{yy:02}",
        "yy": "{yy:02}",
        "yyy": "{t.year}",
        "yyyy": "{t.year}",
        "m": "{t.month}",
        "mm": "{t.month:02}",
        "mmm": "{month:.3}",
        "mmmm": "{month}",
        "mmmmm": "{month:.1}",
        "d": "{t.day}",
        "dd": "{t.day:02}",
        "ddd": "{weekday:.3}",
        "dddd": "{weekday}",
        "h": "{hour}",
        "hh": "{hour:02}",
        "s": "{t.second}",
        "ss": "{t.second:02}",
        "am/pm": "{half}",
    }
)


@lru_cache(maxsize=256)
def _time_template(number_format: str) -> str:
    tokens = next(iter(_sections(number_format)), [])
    fields = [(i, t.lower()) for i, t in enumerate(tokens) if t.lower() in _TIME_FIELDS]
    parts = [_literal(token).replace("{", "{{").replace("}", "}}") for token in tokens]
    kinds = f" {''.join(field[0] for _, field in fields)} "
    for (i, field), before, after in zip(fields, kinds, kinds[2:], strict=False):
        parts[i] = _TIME_FIELDS[field]
        if field in ("m", "mm") and (before == "h" or after == "s"):
            parts[i] = parts[i].replace("month", "minute")
    return re.sub(r"(?<=}\.)0+", lambda zeros: f"{{fraction:.{len(zeros[0])}}}", "".join(parts))
