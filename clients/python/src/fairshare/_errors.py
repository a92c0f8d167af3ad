"""What the package raises. A refusal carries the daemon's own message."""

from __future__ import annotations

from typing import Any

import grpc
from google.protobuf.message import DecodeError

from fairshare.v1.errors_pb2 import ErrorStatus

_RETRY_INFO = "type.googleapis.com/google.rpc.RetryInfo"


class Error(Exception):
    """The base of all the others."""


class ConfigError(Error):
    """An address, the token or a TLS setting cannot be used."""


class InvalidArgument(Error, ValueError):
    """A value is wrong, or past a limit."""


class Unauthenticated(Error):
    """The token is missing, unknown, expired or revoked."""


class PermissionDenied(Error):
    """The role may not do this, or the app is somebody else's."""


class NotFound(Error):
    """There is no such queue, app, allocation, node or output."""


class FailedPrecondition(Error):
    """The app has ended or was taken over, or routing or a move is refused."""


class AlreadyExists(Error):
    """The retry key belongs to a different app."""


class OutOfRange(Error):
    """The events after a cursor have been forgotten. Watches recover from this by themselves."""


class ResourceExhausted(Error):
    """The daemon is full, or the caller stayed over its rate."""

    _passes_soon = False


class Unavailable(Error):
    """The daemon or the node stayed away. The call may or may not have happened."""


class Timeout(Error, TimeoutError):
    """The `timeout` of a wait or a watch ran out. The app goes on."""


_BY_CODE: dict[grpc.StatusCode, type[Error]] = {
    grpc.StatusCode.INVALID_ARGUMENT: InvalidArgument,
    grpc.StatusCode.UNAUTHENTICATED: Unauthenticated,
    grpc.StatusCode.PERMISSION_DENIED: PermissionDenied,
    grpc.StatusCode.NOT_FOUND: NotFound,
    grpc.StatusCode.FAILED_PRECONDITION: FailedPrecondition,
    grpc.StatusCode.ALREADY_EXISTS: AlreadyExists,
    grpc.StatusCode.OUT_OF_RANGE: OutOfRange,
    grpc.StatusCode.RESOURCE_EXHAUSTED: ResourceExhausted,
    grpc.StatusCode.UNAVAILABLE: Unavailable,
    grpc.StatusCode.DEADLINE_EXCEEDED: Unavailable,
    grpc.StatusCode.CANCELLED: Unavailable,  # A daemon that stops cancels its calls.
}


def from_grpc(failure: grpc.RpcError) -> Error:
    message = failure.details() or failure.code().name
    # gRPC reports some broken connections as UNKNOWN.
    if message.startswith("Stream removed"):
        return Unavailable(message)
    error = _BY_CODE.get(failure.code(), Error)(message)
    if isinstance(error, ResourceExhausted):
        error._passes_soon = _has_retry_info(failure)
    return error


def is_transient(error: Error) -> bool:
    busy = isinstance(error, ResourceExhausted) and error._passes_soon
    return busy or isinstance(error, Unavailable)


def _has_retry_info(failure: grpc.RpcError) -> bool:
    trailers: Any = failure.trailing_metadata() or ()
    try:
        status = ErrorStatus.FromString(dict(trailers).get("grpc-status-details-bin", b""))
    except DecodeError:
        return False
    return any(detail.type_url == _RETRY_INFO for detail in status.details)
