"""Programs that drive Slurm, unchanged."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from programs import eventually

PACKAGES = "java.lang java.io java.nio java.nio.file.spi java.util java.net sun.nio.fs sun.nio.ch"
OPENED = [f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in PACKAGES.split()]


def run(*command):
    subprocess.run(command, check=True, timeout=400)


def test_submitit_runs_an_array_reports_a_failure_and_resumes_after_a_requeue(daemon):
    import submitit

    class Resuming(submitit.helpers.Checkpointable):
        rounds = 0

        def __call__(self):
            self.rounds += 1
            if self.rounds == 1:
                Path("started").touch()
                time.sleep(100)
            return self.rounds

    executor = submitit.AutoExecutor(folder="logs/%j")
    assert executor.cluster == "slurm"
    executor.update_parameters(timeout_min=5, slurm_array_parallelism=2)
    jobs = executor.map_array(pow, [2, 3, 4], [2, 2, 2])
    failing = executor.submit(int, "no number")
    assert [job.result() for job in jobs] == [4, 9, 16]
    with pytest.raises(submitit.core.utils.FailedJobError, match="no number"):
        failing.result()

    resuming = executor.submit(Resuming())
    eventually(Path("started").exists)
    run("scancel", "--signal=USR2", resuming.job_id)
    assert resuming.result() == 2
    eventually(lambda: resuming.get_info(mode="force")["State"] == "COMPLETED")


def test_a_hydra_sweep(daemon):
    Path("sweep.py").write_text("""
import hydra, os, pathlib

@hydra.main(version_base=None)
def main(config):
    pathlib.Path(f"rate-{config.rate}").write_text(os.environ["SLURM_ARRAY_TASK_ID"])

main()
""")
    run(sys.executable, "sweep.py", "--multirun", "hydra/launcher=submitit_slurm", "+rate=1,2,3")
    assert [Path(f"rate-{rate}").read_text() for rate in (1, 2, 3)] == ["0", "1", "2"]


@pytest.mark.slow
def test_a_snakemake_workflow(daemon):
    Path("Snakefile").write_text("""
rule join:
    input: expand("part-{n}", n=[1, 2, 3])
    output: "all"
    shell: "cat {input} >{output}"
rule part:
    output: "part-{n}"
    shell: "test -n $SLURM_JOB_ID; echo {wildcards.n} >{output}"
""")
    run(
        sys.executable,
        "-m",
        "snakemake",
        "--executor=slurm",
        "--jobs=4",
        "--slurm-init-seconds-before-status-checks=2",
        "--default-resources",
        "mem_mb=1000",
    )
    assert Path("all").read_text() == "1\n2\n3\n"
    assert len(daemon.json("history")["apps"]) == 4


def test_a_dask_cluster_scales_up_and_down(daemon):
    from dask.distributed import Client
    from dask_jobqueue import SLURMCluster

    here = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    flags = ["--host", "127.0.0.1", "--no-dashboard"]
    with (
        SLURMCluster(
            cores=2,
            processes=1,
            memory="1GB",
            log_directory="logs",
            scheduler_options=here,
            worker_extra_args=flags,
        ) as cluster,
        Client(cluster) as client,
    ):
        cluster.scale(jobs=2)
        client.wait_for_workers(2, timeout=90)
        assert set(client.run(os.getenv, "SLURMD_NODENAME").values()) == {"n1", "n2"}
        assert client.submit(sum, client.map(abs, range(-10, 0))).result() == 55
        cluster.scale(jobs=0)
        eventually(lambda: not daemon.json("apps", "--state", "pending,running")["apps"])


@pytest.mark.slow
def test_a_nextflow_pipeline(daemon):
    Path("nextflow.config").write_text(
        "process { executor = 'slurm'; time = '5m'; memory = '500 MB' }"
    )
    Path("main.nf").write_text("""
process square {
  array 2
  input: val n
  output: stdout
  script: "echo \\$(($n * $n))"
}
workflow { square(Channel.of(1, 2, 3)).collectFile(name: 'squares', storeDir: '.', sort: true) }
""")
    run(
        "env",
        "NXF_OFFLINE=true",
        "java",
        *OPENED,
        "-cp",
        os.environ["NEXTFLOW_JARS"],
        "nextflow.cli.Launcher",
        "run",
        "main.nf",
    )
    assert sorted(Path("squares").read_text().split()) == ["1", "4", "9"]
    assert daemon.json("history")["apps"]
