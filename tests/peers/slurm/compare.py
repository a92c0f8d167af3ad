"""Runs each line of cases.txt against Debian's Slurm and against fairshare, and shows what differs.

scripts/check-slurm runs this, as root and in a network with only loopback.
"""

import argparse
import difflib
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from one_node import REQUIRED, Cluster, wait_until, with_munge

BUILD = Path(__file__).resolve().parents[3] / "build"

FUNCTIONS = r"""
# Slurm's database lags.
settle() { [ -z "$SLURM_CONF" ] || sleep 8; }
sub() { j=$(sbatch --parsable "$@") && echo $j >>"$IDS"; }
finish() { while squeue -h -j $j 2>/dev/null | grep -q .; do sleep 0.1; done; }
batch() { sub "$@"; j=$(tail -n 1 "$IDS"); finish; }
show() { squeue -h -j $j -o "$1"; }
acct() { j=$(tail -n 1 "$IDS"); settle; sacct -X -n -P -j $j -o "$1" | sort; }
await_running() { until [ $(squeue -h -t R | wc -l) = $1 ]; do sleep 0.1; done; }
directives() { printf '%s\n' '#!/bin/sh' "$@" >s; sub -H s; }
steps_variables() {
  grep -E '^(SLURM|CUDA_VISIBLE_DEVICES=.)' | grep -vE "^SLURM_($OF_SLURMS_OWN)[A-Z_0-9]*=" |
    grep -vx SLURM_MEM_PER_CPU=100 |
    sed -E "s|$PWD|PWD|; s/^(SLURM_JOB_?ID)=.*/\1=J/" | sort
}
variables() { batch -o o "$@" --wrap env; steps_variables <o; }
"""
# They tell of Slurm's own daemons, sockets and plug-ins.
OF_SLURMS_OWN = (
    "CONF|WORKING_CLUSTER|TOPOLOGY|PRIO_PROCESS|TASK_PID|NODE_ALIASES|LAUNCH_NODE|SRUN_COMM"
    "|STEP_LAUNCHER|STEP_RESV|CPU_BIND|UMASK|DISTRIBUTION|SCRIPT_CONTEXT|MPI_TYPE|JOB_CPUS_PER_NODE_PACK"
)

NODES = """
AccountingStorageType=accounting_storage/slurmdbd
AccountingStoragePass={folder}/munge.socket
AccountingStorageEnforce=associations
AccountingStorageTRES=gres/gpu
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
FirstJobId=1111
GresTypes=gpu
DefMemPerCPU=100
NodeName=n1 NodeAddr=127.0.0.1 Port=7001 CPUs=4 RealMemory=8000 Gres=gpu:a100:2 Features=fast
NodeName=n2 NodeAddr=127.0.0.1 Port=7002 CPUs=4 RealMemory=8000
PartitionName=main Nodes=n1,n2 Default=YES
PartitionName=gpu Nodes=n1
"""
DATABASE = """
AuthInfo=socket={folder}/munge.socket
DbdHost=localhost
SlurmUser=root
PidFile={folder}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
"""
QUEUES = """
default_resources: {memory: 100Mi}
preemption: {grace: 1s}
routing: [{to: "{requested}"}, {to: root.root}]
queues: [{name: root}, {name: lab}]
"""
# For each node: its resources and its labels.
OUR_NODES = {
    "n1": ("gpu:a100=2", "partition=main+gpu,default_partition=main,features=fast"),
    "n2": ("gpu=0", "partition=main,default_partition=main"),
}


def succeeds(cluster: Cluster, *command: str) -> Callable[[], bool]:
    return lambda: (
        not subprocess.run(command, env=cluster.environment, capture_output=True).returncode
    )


@contextmanager
def slurm() -> Iterator[Cluster]:
    with TemporaryDirectory() as name, with_munge(Path(name), 2) as cluster, ExitStack() as stack:
        folder = cluster.folder
        common = [line for line in REQUIRED.splitlines() if not line.startswith(("Node", "Part"))]
        settings = "\n".join(common).replace("CR_CPU", "CR_CPU_Memory")
        # A slurmd kills the one whose id it finds in its file.
        settings = settings.replace("}/spool", "}/spool%n").replace("/slurmd.", "/slurmd%n.")
        (folder / "slurm.conf").write_text((settings + NODES).format(folder=folder))
        (folder / "gres.conf").write_text("NodeName=n1 Name=gpu Type=a100 File=/dev/tty[0-1]\n")
        (folder / "slurmdbd.conf").touch(0o600)
        (folder / "slurmdbd.conf").write_text(DATABASE.format(folder=folder))
        database = ("--no-defaults", f"--datadir={folder}/db", "--user=root")
        cluster.run("mariadb-install-db", *database)
        socket = f"--socket={folder}/db.socket"
        stack.enter_context(cluster.daemon("mariadbd", *database, socket, "--skip-grant-tables"))
        wait_until((folder / "db.socket").exists, "the database")
        stack.enter_context(cluster.daemon("slurmdbd", "-D"))
        wait_until(
            succeeds(cluster, "sacctmgr", "-i", "add", "cluster", "fairshare"), "slurmdbd", 90
        )
        cluster.run("sacctmgr", "-i", "add", "account", "lab")
        cluster.run("sacctmgr", "-i", "add", "user", "root", "account=lab")
        stack.enter_context(cluster.daemon("slurmctld", "-D"))
        for node in OUR_NODES:
            stack.enter_context(cluster.daemon("slurmd", "-D", "-N", node))
        wait_until(lambda: cluster.run("sinfo", "-h", "-o", "%t") == "idle\n", "the nodes", 90)
        yield cluster


@contextmanager
def ours() -> Iterator[Cluster]:
    with TemporaryDirectory() as name, ExitStack() as stack:
        cluster = Cluster(Path(name))
        cluster.environment = {
            "PATH": f"{BUILD}/slurm:{BUILD}:/usr/bin",
            "HOME": name,
            "FAIRSHARE_LOGIN_DIR": name,
        }
        (cluster.folder / "queues.yaml").write_text(QUEUES)
        stack.enter_context(cluster.daemon("fairshare", "serve", "--config", "queues.yaml"))
        for node, (gpus, labels) in OUR_NODES.items():
            offer = ("--resources", f"cpu=4,memory=8000Mi,{gpus}", "--labels", labels)
            wait_until(succeeds(cluster, "fairshare", "nodes"), "the daemon")
            stack.enter_context(
                cluster.daemon(
                    "fairshare",
                    "agent",
                    "--name",
                    node,
                    "--data-dir",
                    node,
                    "--run-as",
                    "root",
                    *offer,
                )
            )
        cluster.run(
            "fairshare",
            "token",
            "create",
            "root",
            "--role",
            "admin",
            "--file",
            ".config/fairshare/token",
        )
        wait_until(lambda: cluster.run("fairshare", "nodes").count("ready") == 2, "the nodes")
        yield cluster


def outcome_of(case: str, cluster: Cluster) -> str:
    with TemporaryDirectory() as name:
        ids = cluster.folder / "ids"
        ids.write_text("")
        environment = {**cluster.environment, "IDS": str(ids), "OF_SLURMS_OWN": OF_SLURMS_OWN}
        with (cluster.folder / "output").open("w+") as output:
            # Slurm takes two minutes to start a job that was requeued.
            command = ["timeout", "200", "bash", "-c", FUNCTIONS + case]
            status = subprocess.call(
                command,
                cwd=name,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        text = (cluster.folder / "output").read_text()
        clean_up = (
            "squeue -h -o %F | xargs -r scancel; while squeue -h | grep -q .; do sleep 0.1; done"
        )
        cluster.run("sh", "-c", clean_up)
    for job in ids.read_text().split():
        text = text.replace(job, "J" * len(job))
    return f"{text}status {status}\n"


def outcomes(
    start: Callable[[], AbstractContextManager[Cluster]], cases: list[str]
) -> Iterator[tuple[str, str]]:
    with start() as cluster:
        # Ids of one width keep the columns alike, and are told from other numbers.
        while int(cluster.run("sbatch", "--parsable", "-H", "--wrap", "true")) < 1111:
            pass
        cluster.run("scancel", "-u", "root")
        for case in cases:
            yield case, outcome_of(case, cluster)


def seconds_per_sbatch(cluster: Cluster) -> float:
    began = time.monotonic()
    cluster.run("sh", "-c", "for _ in $(seq 500); do sbatch -Q -H --wrap true; done")
    return (time.monotonic() - began) / 500


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--keep", type=Path, help="a file that keeps Slurm's outcomes for the next run"
    )
    parser.add_argument("--only", default="", help="only the cases with this text")
    parser.add_argument("--speed", action="store_true", help="time a loop of sbatch instead")
    arguments = parser.parse_args()
    if arguments.speed:
        for name, start in 2 * [("Slurm", slurm), ("fairshare", ours)]:
            with start() as cluster:
                print(f"{name}: {1000 * seconds_per_sbatch(cluster):.1f} ms for each sbatch")
        return 0
    lines = Path(__file__).with_name("cases.txt").read_text().splitlines()
    chosen = [line for line in lines if line and line[0] != "#" and arguments.only in line]
    cases = [line.removeprefix("~ ") for line in chosen]
    known = {line.removeprefix("~ ") for line in chosen if line[0] == "~"}
    theirs = (
        json.loads(arguments.keep.read_text()) if arguments.keep and arguments.keep.exists() else {}
    )
    missing = [case for case in cases if case not in theirs]
    for case, outcome in outcomes(slurm, missing) if missing else ():
        theirs[case] = outcome
        if arguments.keep:
            arguments.keep.write_text(json.dumps(theirs, indent=1))
    differing = {case: own for case, own in outcomes(ours, cases) if own != theirs[case]}
    for case, own in differing.items():
        changes = list(difflib.unified_diff(theirs[case].splitlines(), own.splitlines(), n=0))[2:]
        print(case, *(f"    {line}" for line in changes if line[0] != "@"), sep="\n")
    print(f"{len(cases) - len(differing)} of {len(cases)} command lines do the same")
    for case in differing.keys() ^ known:
        print("not as cases.txt has it:", case)
    return 0 if differing.keys() == known else 1


if __name__ == "__main__":
    sys.exit(main())
