"""What clients were told and what commands did, and the promises that are checked against it."""

from collections import Counter, defaultdict
from typing import NamedTuple

from fairshare.v1 import admin_service_pb2 as admin
from fairshare.v1 import query_service_pb2 as query
from fairshare.v1 import types_pb2 as pb


class Attempt(NamedTuple):
    app: int
    index: int
    number: int
    node: str


class Mark(NamedTuple):
    """A line that a command wrote on starting or ending."""

    what: str
    allocation: int
    attempt: Attempt
    nanos: int


def attempt_of(allocation):
    return Attempt(allocation.app_id, allocation.index, allocation.attempt, allocation.node)


def read_marks(path):
    marks = []
    for line in path.read_text().splitlines():
        what, allocation, app, index, number, node, nanos, *_ = line.split()
        attempt = Attempt(int(app), int(index), int(number), node)
        marks.append(Mark(what, int(allocation), attempt, int(nanos)))
    return marks


class History:
    """Threads only append to it."""

    def __init__(self):
        self.submitted = []  # (name, id, count)
        self.limits = {}  # In seconds, by app id.
        self.cancelled = []  # Ids of apps that were live until then.
        self.tokens = []  # Ids.
        self.seen = []  # Allocations, from watches.
        self.refusals = []


def check_acknowledged(history, apps, tokens):
    for name, app_id, _ in history.submitted:
        if app_id not in apps or apps[app_id].name != name:
            yield f"app {app_id} ({name}) was acknowledged and is lost"
    for app_id in history.cancelled:
        if app_id in apps and apps[app_id].state != pb.APP_STATE_CANCELLED:
            yield f"the cancelling of app {app_id} was acknowledged and is lost"
    for token in set(history.tokens) - tokens:
        yield f"token {token} was acknowledged and is lost"


def check_told_allocations(history, allocations):
    for told in history.seen:
        final = allocations.get(told.id)
        if final is None:
            yield f"allocation {told.id} was reported and is lost"
        elif told.state == pb.ALLOCATION_STATE_ENDED and told.end_reason != final.end_reason:
            yield f"allocation {told.id} ended in two ways"


def check_ids(history, apps, allocations, marks):
    for app_id, names in Counter(app_id for _, app_id, _ in history.submitted).items():
        if names > 1:
            yield f"the app id {app_id} was given out twice"
    for name, copies in Counter(app.name for app in apps.values()).items():
        if copies > 1:
            yield f"one submit, {name}, made {copies} apps"
    meanings = defaultdict(set)
    for allocation in [*history.seen, *allocations.values()]:
        meanings[allocation.id].add(attempt_of(allocation))
    for mark in marks:
        meanings[mark.allocation].add(mark.attempt)
        if mark.allocation not in allocations:
            yield f"allocation {mark.allocation} ran and is not on record"
    for allocation, attempts in meanings.items():
        if len(attempts) > 1:
            yield f"the allocation id {allocation} was used twice: {attempts}"


def check_attempts(marks):
    starts = Counter(mark.attempt[:3] for mark in marks if mark.what == "start")
    for attempt, times in starts.items():
        if times > 1:
            yield f"(app, index, attempt) {attempt} ran {times} times"


def check_capacity(marks, slots):
    # A command that was stopped before it could note its end is not counted.
    ended = {mark.allocation for mark in marks if mark.what != "start"}
    running = defaultdict(set)
    for mark in sorted(marks, key=lambda mark: mark.nanos):
        here = running[mark.attempt.node]
        if mark.what != "start":
            here.discard(mark.allocation)
        elif mark.allocation in ended:
            here.add(mark.allocation)
            if len(here) > slots:
                yield f"node {mark.attempt.node} ran {sorted(here)} in {slots} slots"


def check_all_ended(history, apps, marks):
    done = {mark.attempt[:2] for mark in marks if mark.what == "done"}
    for app in apps.values():
        if app.running or app.state in (pb.APP_STATE_PENDING, pb.APP_STATE_RUNNING):
            yield f"app {app.id} is {pb.AppState.Name(app.state)}: {app.reason}"
    for _, app_id, count in history.submitted:
        if app_id in apps and apps[app_id].state == pb.APP_STATE_FINISHED:
            for index in (i for i in range(count) if (app_id, i) not in done):
                yield f"app {app_id} is finished, but its index {index} never was"


def check_results_and_bills(history, allocations, marks):
    # The shell takes a moment to start and to end, which its marks do not cover.
    slack = 1.0
    seconds = {(mark.allocation, mark.what): mark.nanos / 1e9 for mark in marks}
    for number, allocation in allocations.items():
        start, done = seconds.get((number, "start")), seconds.get((number, "done"))
        end = done or seconds.get((number, "stopped"))
        billed = allocation.ended - allocation.started
        reason = allocation.end_reason
        if reason == pb.END_REASON_FAILED or allocation.given_up:
            yield f"allocation {number} is on record as failed"
        elif reason == pb.END_REASON_COMPLETED and not done:
            yield f"allocation {number} is on record as completed, and was not"
        elif reason == pb.END_REASON_NOT_STARTED and (start or billed):
            yield f"allocation {number} is on record as not started, yet ran or was billed"
        elif reason in (pb.END_REASON_COMPLETED, pb.END_REASON_TIME_LIMIT) and start and end:
            limit = history.limits.get(allocation.app_id, end - start)
            if abs(billed - (end - start)) > slack:
                yield f"allocation {number} ran {end - start:.2f} s and is billed {billed:.2f} s"
            if end - start > limit + slack:
                yield f"allocation {number} ran {end - start:.2f} s under a limit of {limit} s"
            if reason == pb.END_REASON_TIME_LIMIT and end - start < limit - slack:
                yield f"allocation {number} kept its limit, and is on record as passing it"
        elif reason == pb.END_REASON_TIME_LIMIT and not start:
            yield f"allocation {number} never ran, and is on record as passing its limit"


def findings(history, client, marks, slots):
    apps = {app.id: app for app in client.apps()}
    allocations = {
        allocation.id: allocation
        for app_id in apps
        for page in client.pages(
            query.ListAllocationsRequest(app_id=app_id), query.ListAllocationsResponse
        )
        for allocation in page.allocations
    }
    pages = client.pages(admin.ListTokensRequest(), admin.ListTokensResponse)
    tokens = {token.id for page in pages for token in page.tokens}
    return [
        *check_acknowledged(history, apps, tokens),
        *check_told_allocations(history, allocations),
        *check_ids(history, apps, allocations, marks),
        *check_attempts(marks),
        *check_capacity(marks, slots),
        *check_all_ended(history, apps, marks),
        *check_results_and_bills(history, allocations, marks),
        *client.call(query.AuditRequest(), query.AuditResponse).problems,
        *(f"a client was refused: {refusal}" for refusal in history.refusals),
    ]
