"""Runs fairshare and each peer in turn, and prints one table. scripts/bench-peers runs this."""

import sys

import against_slurm
import against_yarn
from figures import Match, table

PEERS = {"yarn": against_yarn.matches, "slurm": against_slurm.matches}


def main(binary: str, *peers: str) -> None:
    matches: list[Match] = []
    try:
        for peer in peers:
            matches.extend(PEERS[peer](binary))
    finally:
        # A late failure should not lose minutes of figures.
        if matches:
            print(table(matches))


if __name__ == "__main__":
    main(*sys.argv[1:])
