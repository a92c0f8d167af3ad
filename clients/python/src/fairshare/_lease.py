"""Renews an open app's lease from a thread."""

from __future__ import annotations

import logging
import threading

from fairshare._connection import Connection
from fairshare._errors import Error, is_transient
from fairshare.v1 import app_service_pb2 as apps
from fairshare.v1 import types_pb2 as pb

_log = logging.getLogger("fairshare")


def start_renewing(connection: Connection, app: pb.App) -> threading.Event:
    """Goes on until the returned event is set, or the daemon refuses."""
    stop = threading.Event()
    # A daemon thread, so that the lease does not outlive the program that it stands for.
    threading.Thread(
        target=_renew, args=(connection, app, stop), name=f"fairshare-lease-{app.id}", daemon=True
    ).start()
    return stop


def _renew(connection: Connection, app: pb.App, stop: threading.Event) -> None:
    request = apps.UpdateAppRequest(app_id=app.id, epoch=app.epoch)
    period = min(app.lease_seconds / 3, 60)
    pause = period
    while not stop.wait(pause):
        try:
            connection.call_once(request, apps.UpdateAppResponse, timeout=period)
            pause = period
        except Error as error:
            if not is_transient(error):
                if not stop.is_set():
                    _log.warning("the lease of app %d is no longer renewed: %s", app.id, error)
                return
            pause = min(period / 4, 1)
