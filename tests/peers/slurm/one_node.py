"""A Slurm cluster of one node with 32 slots, whose files are all in one folder."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

# Only what it takes to run here. The default SelectType gives each job the whole node, and the
# default ProctrackType needs systemd. The ports are free, as the network namespace is ours.
REQUIRED = """
ClusterName=fairshare
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=32
PartitionName=all Nodes=localhost Default=YES
"""


def wait_until(condition: Callable[[], bool], what: str, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.01)


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.environment = {"PATH": "/usr/sbin:/usr/bin", "SLURM_CONF": str(folder / "slurm.conf")}

    def run(self, *command: str) -> str:
        return subprocess.check_output(
            command, cwd=self.folder, env=self.environment, stdin=subprocess.DEVNULL, text=True
        )

    @contextmanager
    def daemon(self, *command: str) -> Iterator[None]:
        with (self.folder / f"{command[0]}.out").open("w") as log:
            process = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdout=log, stderr=log
            )
        try:
            yield
        except Exception as error:
            error.add_note(f"{command[0]} said:\n{Path(log.name).read_text()[-1000:]}")
            raise
        finally:
            process.kill()
            process.wait()


@contextmanager
def with_munge(folder: Path, threads: int) -> Iterator[Cluster]:
    cluster = Cluster(folder)
    # munged wants a socket that all can reach, and a key that none can read.
    folder.chmod(0o755)
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    socket = folder / "munge.socket"
    with cluster.daemon("munged", "-F", f"--socket={socket}", f"--num-threads={threads}", *files):
        wait_until(socket.exists, "munged")
        yield cluster


@contextmanager
def one_node(settings: str, munge_threads: int) -> Iterator[Cluster]:
    with (
        TemporaryDirectory() as name,
        with_munge(Path(name), munge_threads) as cluster,
        ExitStack() as daemons,
    ):
        (cluster.folder / "slurm.conf").write_text(REQUIRED.format(folder=name) + settings)
        daemons.enter_context(cluster.daemon("slurmctld", "-D"))
        daemons.enter_context(cluster.daemon("slurmd", "-D", "-N", "localhost"))
        wait_until(lambda: cluster.run("sinfo", "-h", "-o", "%t") == "idle\n", "the node")
        yield cluster
