"""Builds a Request message from plain Python values."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence

from fairshare._amounts import parse_amount
from fairshare._errors import InvalidArgument
from fairshare.v1 import types_pb2 as pb


def request(
    command: Sequence[str | os.PathLike[str]] | None = None,
    *,
    name: str = "",
    count: int | None = None,
    keep: int | None = None,
    indexes: Iterable[int] | None = None,
    resources: Mapping[str, float | str] | None = None,
    environment: Mapping[str, str] | None = None,
    inherit_environment: bool = True,
    directory: str | os.PathLike[str] | None = None,
    output: str = "",
    time_limit: float | None = None,
    retries: int = 0,
    max_parallel: int = 0,
    selector: Mapping[str, str | Sequence[str]] | None = None,
    prefer: Mapping[str, str | Sequence[str]] | None = None,
    prefer_for: float | None = None,
    gang: bool = False,
    same_label: str = "",
    spread: bool = False,
    driver: bool = False,
    ports: int = 0,
    volumes: Sequence[str] = (),
) -> pb.Request:
    """A number of identical allocations: `count` in all, `keep` at a time, or the given `indexes`.

    The command starts in this process's directory, with its environment plus `environment`.
    Without a command the app uses the grants itself. Times are in seconds.
    """
    if isinstance(command, str):
        raise InvalidArgument("no shell reads the command; give a list, as in ['sh', '-c', TEXT]")
    if keep is not None and (count is not None or indexes is not None):
        raise InvalidArgument("keep cannot go with count or indexes")
    if indexes is not None:
        indexes = list(indexes)
        count = len(indexes) if count is None else count
    message = pb.Request(
        name=name,
        count=count,
        keep=keep,
        indexes=indexes,
        resources={kind: parse_amount(kind, value) for kind, value in (resources or {}).items()},
        time_limit_seconds=time_limit,
        retries=retries,
        max_parallel=max_parallel,
        selector=_label_values(selector),
        prefer=_label_values(prefer),
        prefer_for_seconds=prefer_for,
        gang=gang,
        same_label=same_label,
        spread=spread,
        driver=driver,
        ports=ports,
        volumes=volumes,
    )
    if command is not None:
        inherited = _own_environment() if inherit_environment else {}
        message.command.CopyFrom(
            pb.Command(
                arguments=[os.fspath(word) for word in command],
                environment={**inherited, **(environment or {})},
                directory=os.path.abspath(directory or "."),
                output=output,
            )
        )
    return message


def _label_values(labels: Mapping[str, str | Sequence[str]] | None) -> dict[str, pb.LabelValues]:
    return {
        key: pb.LabelValues(values=[values] if isinstance(values, str) else values)
        for key, values in (labels or {}).items()
    }


def _own_environment() -> dict[str, str]:
    # A command gets a token and settings of its own, which the submitter's must not outrank.
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("FAIRSHARE_") and _is_utf8(name + value)
    }


def _is_utf8(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
