"""Amounts as the queue file writes them: 2, "500m", "8Gi", "10GB"."""

from __future__ import annotations

import re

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


def parse_amount(kind: str, amount: float | str) -> float:
    """Returns cores, bytes or a count. A number is taken to be that already."""
    if not isinstance(amount, str):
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
