"""Calls, pages and streams, with retries across the daemon's addresses. Thread-safe."""

from __future__ import annotations

import copy
import itertools
import random
import threading
import time
from collections.abc import Generator, Iterator
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from fairshare._address import Address
from fairshare._daemons import Daemons, is_standby
from fairshare._errors import Error, Unauthenticated, Unavailable, from_grpc, is_transient
from fairshare._profile import Profile

Response = TypeVar("Response", bound=Message)

_CALL_SECONDS = 30.0  # Well above the ten for which ReadLogs may wait.


class Connection:
    def __init__(self, profile: Profile, patience: float) -> None:
        token = profile.read_token()
        self._metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self._profile = profile
        self._patience = patience
        self._daemons = Daemons(profile)
        self._closed = threading.Event()

    def close(self) -> None:
        self._closed.set()
        self._daemons.close()

    def call(self, request: Message, response: type[Response]) -> Response:
        """Repeats the call while it fails for a passing reason, until patience runs out."""
        give_up = time.monotonic() + self._patience
        tries = rounds = 0
        standby_answered = False
        while True:
            try:
                return self.call_once(request, response, _CALL_SECONDS)
            except Error as error:
                if not is_transient(error):
                    raise
                tries += 1
                standby_answered |= is_standby(error)
                if tries < len(self._daemons):
                    continue
                if time.monotonic() >= give_up:
                    raise
                rounds += 1
                # While a standby answers, a leader is only moments away.
                self.pause(min(rounds, 3) if standby_answered else rounds)
                tries, standby_answered = 0, False

    def call_once(self, request: Message, response: type[Response], timeout: float) -> Response:
        used, channel = self._daemons.current()
        try:
            method = channel.unary_unary(_path(request), _encode, response.FromString)
            answer = method(request, timeout=timeout, metadata=self._metadata)
        except (grpc.RpcError, ValueError) as failure:
            raise self._failed(used, failure) from None
        self._daemons.note_answer()
        return answer

    def stream(
        self, request: Message, response: type[Response], timeout: float | None
    ) -> Generator[Response, None, None]:
        """One try. Only the caller knows where to resume."""
        used, channel = self._daemons.current()
        try:
            method = channel.unary_stream(_path(request), _encode, response.FromString)
            call = method(request, timeout=timeout, metadata=self._metadata)
            try:
                yield from call
            finally:
                call.cancel()
        except (grpc.RpcError, ValueError) as failure:
            raise self._failed(used, failure) from None

    def converse(
        self, first: Message, rest: Iterator[Message], response: type[Response]
    ) -> Generator[Response, None, None]:
        """One try at a stream that goes both ways."""
        used, channel = self._daemons.current()
        try:
            method = channel.stream_stream(_path(first), _encode, response.FromString)
            call = method(itertools.chain([first], rest), metadata=self._metadata)
            try:
                yield from call
            finally:
                call.cancel()
        except (grpc.RpcError, ValueError) as failure:
            raise self._failed(used, failure) from None

    def pages(self, request: Message, response: type[Response]) -> Iterator[Response]:
        listing: Any = copy.deepcopy(request)
        while True:
            page: Any = self.call(listing, response)
            listing.page_token = page.next_page_token
            yield page
            if not listing.page_token:
                return

    def pause(self, failures: int) -> None:
        # Jitter keeps clients from all coming back at once after a restart.
        self._closed.wait(min(1.0, 0.025 * 2 ** min(failures, 6)) * random.uniform(0.5, 1))

    def _failed(self, used: Address, failure: Exception) -> Exception:
        """Moves on from an address that does not answer, and returns what to raise."""
        if self._closed.is_set():
            return Error("the client is closed")
        if not isinstance(failure, grpc.RpcError):
            return failure
        error = from_grpc(failure)
        if isinstance(error, Unauthenticated) and not self._metadata:
            return Unauthenticated(
                "the daemon needs a token: name its file with token_file or FAIRSHARE_TOKEN_FILE, "
                "or save it as ~/.config/fairshare/token"
            )
        if not isinstance(error, Unavailable):
            return error
        self._daemons.move_on(used, error)
        # The daemon's own messages say what is wrong. gRPC's say only what it saw.
        if not str(error).startswith(("failed to connect", "DNS resolution", "errors resolving")):
            return error
        addresses = ", ".join(map(str, self._profile.addresses))
        how = "with" if self._profile.uses_tls else "without"
        return Unavailable(f"no daemon answers at {addresses} {how} TLS ({error})")


def _encode(request: Message) -> bytes:
    return request.SerializeToString()


def _path(request: Message) -> str:
    # Each RPC has a request type of its own, in its service's file.
    for service in request.DESCRIPTOR.file.services_by_name.values():
        for method in service.methods:
            if method.input_type is request.DESCRIPTOR:
                return f"/{service.full_name}/{method.name}"
    raise TypeError(f"no RPC takes {request.DESCRIPTOR.full_name}")
