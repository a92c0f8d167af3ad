"""Reads a command's output through the daemon."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from fairshare._connection import Connection
from fairshare._errors import NotFound
from fairshare.v1 import app_service_pb2 as apps
from fairshare.v1 import types_pb2 as pb


class Output(NamedTuple):
    """A piece of output. `dropped` counts the bytes before it that the node no longer has."""

    stream: Literal["stdout", "stderr"]
    data: bytes
    dropped: int


def _in_order(logs: pb.Logs, asked: apps.ReadLogsRequest) -> Iterator[Output]:
    pieces = (logs.standard_output, logs.standard_error)
    dropped = [pieces[0].offset - asked.stdout_offset, pieces[1].offset - asked.stderr_offset]
    starts = [0, 0]
    for turn, size in enumerate([*logs.turns, len(pieces[0].data), len(pieces[1].data)]):
        stream = turn % 2
        if data := pieces[stream].data[starts[stream] : starts[stream] + size]:
            yield Output("stderr" if stream else "stdout", data, dropped[stream])
            starts[stream] += size
            dropped[stream] = 0


def read_logs(connection: Connection, allocation: pb.Allocation, follow: bool) -> Iterator[Output]:
    request = apps.ReadLogsRequest(
        app_id=allocation.app_id, allocation_id=allocation.id, wait=follow
    )
    while True:
        logs = connection.call(request, apps.ReadLogsResponse).logs
        if logs.file_is_gone:
            raise NotFound(f"the output was written to {logs.file}, which is no longer there")
        yield from _in_order(logs, request)
        request.stdout_offset = logs.standard_output.offset + len(logs.standard_output.data)
        request.stderr_offset = logs.standard_error.offset + len(logs.standard_error.data)
        if logs.done or not (follow or logs.more):
            return
