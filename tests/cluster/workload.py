"""Clients that keep a cluster busy, and note all that they are told."""

import contextlib
import itertools
import random
import sys
import threading
import traceback

from history import History

import fairshare
from fairshare.v1 import admin_service_pb2 as admin
from fairshare.v1 import types_pb2 as pb

# Each command notes in one file when it starts, and when it is done or stopped. It reads the
# clock twice, as SIGTERM may end one reading.
COMMAND = """
mark() {
  echo "$1 $FAIRSHARE_ALLOCATION_ID $FAIRSHARE_APP_ID $FAIRSHARE_INDEX $FAIRSHARE_ATTEMPT" \
    "$FAIRSHARE_NODE $(date +%s%N) $(date +%s%N)" >> "$marks"
}
trap 'mark stopped; exit 1' TERM
mark start
sleep "$seconds" & wait
mark done
"""
WATCHERS = 6
# Many, as some faults only hit a call that is just starting when a daemon goes.
FOLLOWERS = 50


class Workload:
    def __init__(self, addresses, token, marks, seed):
        self.history = History()
        self._addresses = addresses
        self._token = token
        self._marks = marks
        self._names = (f"app-{number}" for number in itertools.count())
        self._names_lock = threading.Lock()
        self._stopping = threading.Event()
        jobs = [self._submit_and_watch] * WATCHERS + [self._try_each_daemon]
        jobs += [self._follow] * FOLLOWERS
        self._threads = [
            threading.Thread(
                target=self._run, args=(job, random.Random(f"{seed} {i}")), daemon=True
            )
            for i, job in enumerate(jobs)
        ]
        for thread in self._threads:
            thread.start()

    def connect(self, addresses, patience=120):
        return fairshare.Client(
            ",".join(addresses), token=self._token, insecure_no_tls=True, patience=patience
        )

    def finish(self):
        self._stopping.set()
        for thread in self._threads:
            thread.join(90)
            if thread.is_alive():
                stack = traceback.format_stack(sys._current_frames()[thread.ident])
                self.history.refusals.append("a client never finished, at\n" + "".join(stack))
                return

    def _shuffled(self, dice):
        return dice.sample(self._addresses, len(self._addresses))

    def _run(self, job, dice):
        try:
            job(dice)
        except fairshare.Error as error:
            self.history.refusals.append(repr(error))

    def _submit(self, client, dice, count, seconds):
        with self._names_lock:
            name = next(self._names)
        overruns = seconds > 2 and dice.random() < 0.5
        limit = 1 if overruns else seconds + 3
        request = fairshare.request(
            ["sh", "-c", COMMAND],
            count=count,
            time_limit=limit,
            requeue=True,
            environment={"marks": str(self._marks), "seconds": f"{seconds:.2f}"},
            inherit_environment=False,
            directory="/",
        )
        app = client.submit(name, request, queue=dice.choice("ab"))
        self.history.submitted.append((name, app.id, count))
        self.history.limits[app.id] = limit
        return app

    def _submit_and_watch(self, dice):
        with self.connect(self._shuffled(dice)) as client:
            while not self._stopping.is_set():
                app = self._submit(client, dice, dice.randint(1, 5), 0.2 + 4 * dice.random() ** 3)
                cancels = dice.random() < 0.15
                for _, allocation in app.events():
                    self.history.seen.append(allocation)
                    if cancels and app.cancel().state == pb.APP_STATE_CANCELLED:
                        self.history.cancelled.append(app.id)
                    cancels = False
                if dice.random() < 0.2:
                    request = admin.CreateTokenRequest(name=f"u{app.id}", role=admin.ROLE_USER)
                    made = client.call(request, admin.CreateTokenResponse)
                    self.history.tokens.append(made.token.id)

    def _follow(self, dice):
        with self.connect(self._shuffled(dice)) as client:
            while not self._stopping.wait(0.05):
                if recent := self.history.submitted[-WATCHERS:]:
                    _, app_id, _ = dice.choice(recent)
                    client.app(app_id).wait()

    def _try_each_daemon(self, dice):
        """The others soon leave a deposed leader, which could then do no harm."""
        while not self._stopping.wait(0.3):
            first = self._shuffled(dice)
            with self.connect(first, 0) as client, contextlib.suppress(fairshare.Unavailable):
                self._submit(client, dice, 1, 0.05)
