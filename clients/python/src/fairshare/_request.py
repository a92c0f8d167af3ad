"""Builds a Request message from plain Python values."""

from __future__ import annotations

import codecs
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from fairshare._amounts import parse_amount, parse_duration
from fairshare._connection import Connection
from fairshare._errors import InvalidArgument
from fairshare._profile import read_file
from fairshare.v1 import query_service_pb2 as query
from fairshare.v1 import types_pb2 as pb

_REQUEUE = {None: pb.REQUEUE_UNSPECIFIED, True: pb.REQUEUE_ALWAYS, False: pb.REQUEUE_NEVER}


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
    time_limit: float | str | timedelta | None = None,
    retries: int = 0,
    requeue: bool | None = None,
    max_parallel: int = 0,
    selector: Mapping[str, str | Sequence[str]] | None = None,
    prefer: Mapping[str, str | Sequence[str]] | None = None,
    prefer_for: float | str | timedelta | None = None,
    gang: bool = False,
    same_label: str = "",
    spread: bool = False,
    driver: bool = False,
    ports: int = 0,
    volumes: Sequence[str] = (),
    script: bool = False,
    image: str = "",
    one_per_node: bool = False,
    mpi: bool = True,
    first_only: bool = False,
    error: str = "",
    truncate: bool = False,
    signal: int = 0,
    signal_before: float | str | timedelta = 60,
) -> pb.Request:
    """A number of identical allocations: `count` in all, `keep` at a time, or the given `indexes`.

    The command starts in this process's directory, with its environment plus `environment`.
    Without a command the app uses the grants itself. Times are seconds, or text such as "2h".
    With `script`, the command's first word is a file, which is stored as it is now.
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
        time_limit_seconds=parse_duration("time_limit", time_limit),
        retries=retries,
        requeue=_REQUEUE[requeue],
        max_parallel=max_parallel,
        selector=label_values(selector),
        prefer=label_values(prefer),
        prefer_for_seconds=parse_duration("prefer_for", prefer_for),
        gang=gang,
        same_label=same_label,
        spread=spread,
        driver=driver,
        ports=ports,
        volumes=volumes,
        one_per_node=one_per_node,
    )
    if command is not None:
        inherited = _own_environment() if inherit_environment else {}
        message.command.CopyFrom(
            pb.Command(
                arguments=[os.fspath(word) for word in command],
                environment={**inherited, **(environment or {})},
                directory=os.path.abspath(directory or "."),
                output=output,
                script=_read_script(command[0]) if script else b"",
                image=image,
                no_mpi=not mpi,
                first_only=first_only,
                error=error,
                truncates_output=truncate,
            )
        )
        if signal:
            before = parse_duration("signal_before", signal_before)
            message.command.warning.CopyFrom(pb.Warning(signal=signal, seconds_before=before))
    return message


def for_user(
    connection: Connection, user: str, requests: Sequence[pb.Request]
) -> Sequence[pb.Request]:
    """Another user could read this process's environment, so they get only what was added to it."""
    if not user or not any(one.command.environment for one in requests):
        return requests
    # A token with no name is that of the app itself.
    if connection.call(query.GetClusterRequest(), query.GetClusterResponse).caller in (user, ""):
        return requests
    return [_without_own_environment(one) for one in requests]


def _without_own_environment(given: pb.Request) -> pb.Request:
    own = _own_environment()
    shared = [name for name, value in own.items() if given.command.environment.get(name) == value]
    # A few equal ones were named by the caller, and not inherited.
    if 2 * len(shared) <= len(own):
        return given
    bare = pb.Request()
    bare.CopyFrom(given)
    for name in shared:
        del bare.command.environment[name]
    return bare


def _read_script(path: str | os.PathLike[str]) -> bytes:
    # As editors on Windows save it, it would not run.
    return read_file(os.fspath(path)).removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def label_values(labels: Mapping[str, str | Sequence[str]] | None) -> dict[str, pb.LabelValues]:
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
