"""Amounts and durations as the queue file writes them: 2, "500m", "8Gi", "10GB", "1h30m"."""

from __future__ import annotations

import re
from datetime import timedelta

from fairshare._errors import InvalidArgument

_FORM = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([a-zA-Z]*)\s*")
_COUNT_DIVISORS = {"": 1, "m": 1000}
_SIZE_FACTORS = {"": 1} | {
    prefix + infix: base**power
    for power, prefix in enumerate("KMGTPE", 1)
    for infix, base in (("", 1000), ("I", 1024))
}
# Other kinds are declared in the queue file, so only their suffix tells what they measure.
_SIZE_KINDS = ("memory", "disk")
_COUNT_KINDS = ("cpu", "gpu")
# Anybody who writes less than this means gigabytes or megabytes.
_LEAST_PLAIN_SIZE = 1 << 20
_DURATION_PART = r"(\d+\.?\d*|\.\d+)\s*(ms|[smhdw])\s*"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_amount(kind: str, amount: float | str) -> float:
    """Returns cores, bytes or a count. A number is taken to be that already."""
    if not isinstance(amount, str):
        if kind.lower() in _SIZE_KINDS and 0 < amount < _LEAST_PLAIN_SIZE:
            raise InvalidArgument(
                f"{kind}: {amount!r} would be bytes; give a unit, as in '{amount}Gi'"
            )
        return amount
    if match := _FORM.fullmatch(amount):
        number, suffix = float(match[1]), match[2]
        if suffix in _COUNT_DIVISORS:
            if kind not in _SIZE_KINDS or number == 0:
                return number / _COUNT_DIVISORS[suffix]
        elif kind not in _COUNT_KINDS:
            size = number * _SIZE_FACTORS.get(suffix.upper().removesuffix("B"), float("nan"))
            if size < float("inf"):
                return round(size, 0)
    forms = []
    if kind not in _SIZE_KINDS:
        forms.append("a count such as 2, 0.5 or 500m")
    if kind not in _COUNT_KINDS:
        forms.append("a size such as 512Mi, 8Gi or 10GB")
    raise InvalidArgument(f"{kind}: {amount!r} is not {' or '.join(forms)}")


def parse_duration(what: str, duration: float | str | timedelta | None) -> float | None:
    """Returns seconds. A number is taken to be that already."""
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    if not isinstance(duration, str):
        return duration
    text = duration.strip().lower()
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise InvalidArgument(f"{what}: {duration!r} is not a duration such as 90s, 1h30m or 7d")
    return sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_DURATION_PART, text))
