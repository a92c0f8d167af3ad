"""What one side took for a piece of work, and the table that sets two sides together."""

import statistics
from dataclasses import dataclass

SECONDS_IN = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


@dataclass(frozen=True)
class Figures:
    """Times are in seconds."""

    mean: float
    p50: float | None = None
    p99: float | None = None
    max: float | None = None
    grants: int | None = None

    @staticmethod
    def of(seconds: list[float]) -> "Figures":
        mean, ordered, count = statistics.fmean(seconds), sorted(seconds), len(seconds)
        if count < 100:
            return Figures(mean)
        return Figures(mean, ordered[count // 2], ordered[count * 99 // 100], ordered[-1])


@dataclass(frozen=True)
class Match:
    work: str
    ours: Figures
    peer: str
    theirs: Figures
    note: str = ""


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit = next((unit for unit in ("s", "ms") if seconds >= SECONDS_IN[unit]), "us")
    return f"{float(f'{seconds / SECONDS_IN[unit]:.3g}'):g} {unit}"


def cells(side: Figures) -> list[str]:
    times = map(duration, (side.mean, side.p50, side.p99, side.max))
    return [*times, "" if side.grants is None else f"{side.grants:,}"]


def table(matches: list[Match]) -> str:
    """In Markdown. The ratio is the peer's mean over ours."""
    rows = [["work", "system", "mean", "p50", "p99", "max", "grants", "ratio", "note"]]
    work = None
    for match in matches:
        if match.work != work:
            work = match.work
            rows.append([work, "fairshare", *cells(match.ours), "", ""])
        ratio = f"{match.theirs.mean / match.ours.mean:,.1f}"
        rows.append(["", match.peer, *cells(match.theirs), ratio, match.note])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
