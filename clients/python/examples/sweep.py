"""Tries several learning rates, three at a time, and prints the best.

The nodes must see this file and this Python at the same paths.
"""

import os
import sys

import fairshare

RATES = [0.001, 0.01, 0.1, 0.3, 0.9, 1.1]


def train(rate: float) -> float:
    """Descends x squared, and returns the loss."""
    x = 1.0
    for _ in range(10):
        x -= rate * 2 * x
    return x * x


def sweep() -> None:
    trials = fairshare.request(
        [sys.executable, __file__, "trial"],
        count=len(RATES),
        max_parallel=3,
        retries=1,
        resources={"cpu": "500m", "memory": "256Mi"},
    )
    losses = {}
    with fairshare.Client() as client:
        app = client.submit("sweep", trials)
        for kind, trial in app.events():
            if kind == "ended" and trial.end_reason == fairshare.pb.END_REASON_COMPLETED:
                rate = RATES[trial.index]
                losses[rate] = float(app.stdout(trial))
                print(f"rate {rate}: loss {losses[rate]:.3g}")
    if len(losses) < len(RATES):
        sys.exit(f"some trials did not finish; see `fairshare logs {app.id}`")
    print("best rate:", min(losses, key=lambda rate: losses[rate]))


if __name__ == "__main__":
    if sys.argv[1:] == ["trial"]:
        print(train(RATES[int(os.environ["FAIRSHARE_INDEX"])]))
    else:
        sweep()
