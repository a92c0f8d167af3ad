"""Runs a command inside an allocation."""

from __future__ import annotations

import contextlib
import queue
import subprocess
import uuid
from collections.abc import Sequence

from fairshare._connection import Connection
from fairshare._errors import FailedPrecondition, Unavailable
from fairshare.v1 import tunnel_service_pb2 as tunnels
from fairshare.v1 import types_pb2 as pb

_WINDOW = 256 << 10


def run_inside(
    connection: Connection, allocation: pb.Allocation, command: Sequence[str], data: bytes
) -> subprocess.CompletedProcess[bytes]:
    opening = tunnels.Opening(
        app_id=allocation.app_id,
        allocation_id=allocation.id,
        exec=tunnels.Exec(arguments=command, key=uuid.uuid4().hex),
    )
    replies: queue.SimpleQueue[tunnels.ConnectRequest | None] = queue.SimpleQueue()
    first = tunnels.ConnectRequest(opening=opening)
    stream = connection.converse(first, iter(replies.get, None), tunnels.ConnectResponse)
    output, error, sent = bytearray(), bytearray(), 0
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(replies.put, None)
        cleanup.callback(stream.close)
        for frame in (response.frame for response in stream):
            if frame.refusal:
                raise FailedPrecondition(frame.refusal)
            output += frame.data
            error += frame.error
            if frame.HasField("exit_status"):
                status = frame.exit_status
                return subprocess.CompletedProcess(command, status, bytes(output), bytes(error))
            piece = data[sent : frame.taken + _WINDOW]
            sent += len(piece)
            reply = tunnels.Frame(data=piece, taken=len(output) + len(error), end=sent == len(data))
            replies.put(tunnels.ConnectRequest(frame=reply))
    raise Unavailable("the tunnel closed before the command had ended")
