"""Client of the fairshare cluster scheduler. `Client` is the way in."""

from fairshare import _fork  # noqa: F401
from fairshare._app import App, OpenApp
from fairshare._client import Client
from fairshare._errors import (
    AlreadyExists,
    ConfigError,
    Error,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    OutOfRange,
    PermissionDenied,
    ResourceExhausted,
    Timeout,
    Unauthenticated,
    Unavailable,
)
from fairshare._events import Event
from fairshare._logs import Output
from fairshare._request import request
from fairshare.v1 import types_pb2 as pb

__all__ = [
    "AlreadyExists",
    "App",
    "Client",
    "ConfigError",
    "Error",
    "Event",
    "FailedPrecondition",
    "InvalidArgument",
    "NotFound",
    "OpenApp",
    "OutOfRange",
    "Output",
    "PermissionDenied",
    "ResourceExhausted",
    "Timeout",
    "Unauthenticated",
    "Unavailable",
    "pb",
    "request",
]
