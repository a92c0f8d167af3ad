"""Keeps `subprocess` working on Python 3.9. gRPC reads the setting when it is imported."""

import os
import sys

if sys.version_info < (3, 10):
    # There `subprocess` uses a plain fork, whose child gRPC's fork handlers can abort.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
