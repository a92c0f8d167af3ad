"""Reads a command's output through the daemon."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from fairshare._connection import Connection
from fairshare.v1 import app_service_pb2 as apps
from fairshare.v1 import types_pb2 as pb


class Output(NamedTuple):
    """A piece of output. `dropped` counts the bytes before it that the node no longer has."""

    stream: Literal["stdout", "stderr"]
    data: bytes
    dropped: int


def read_logs(connection: Connection, allocation: pb.Allocation, follow: bool) -> Iterator[Output]:
    request = apps.ReadLogsRequest(
        app_id=allocation.app_id, allocation_id=allocation.id, wait=follow
    )
    while True:
        logs = connection.call(request, apps.ReadLogsResponse).logs
        out, err = logs.standard_output, logs.standard_error
        if out.data:
            yield Output("stdout", out.data, out.offset - request.stdout_offset)
            request.stdout_offset = out.offset + len(out.data)
        if err.data:
            yield Output("stderr", err.data, err.offset - request.stderr_offset)
            request.stderr_offset = err.offset + len(err.data)
        if logs.done or not (follow or logs.more):
            return
