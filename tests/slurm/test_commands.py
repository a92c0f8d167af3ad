"""What scripts rely on most. scripts/check-slurm compares far more with the real Slurm."""

import subprocess
from pathlib import Path

import pytest

from programs import eventually


def shell(line):
    return subprocess.check_output(
        ["bash", "-ec", line], text=True, stderr=subprocess.STDOUT, timeout=120
    )


def test_a_script_runs_once_and_its_steps_run_on_every_node(daemon):
    Path("job.sh").write_text(
        "#!/bin/bash\r\n#SBATCH -N 2 --tasks-per-node=2 # four\n"
        "##SBATCH -N 9\n#SBATCH -J line --mail-type=END\n"
        "echo $1 $SLURM_JOB_NAME $SLURM_JOB_NODELIST $SLURM_JOB_ACCOUNT\n"
        "srun -l printenv SLURMD_NODENAME | sort\n"
    )
    said = shell("SBATCH_JOB_NAME=variable sbatch -W -A lab job.sh argument")
    assert said == "sbatch: note: fairshare ignores --mail-type\nSubmitted batch job 1\n"
    assert (
        Path("slurm-1.out").read_text()
        == "argument variable n[1-2] lab\n0: n1\n1: n1\n2: n2\n3: n2\n"
    )


def test_arrays_and_dependencies_show_as_in_slurm(daemon):
    shell("sbatch -H -a 1-4%2 -t 0-12 --wrap 'exit $((SLURM_ARRAY_TASK_ID / 4))'")
    assert shell("squeue -h -o '%i|%t|%l|%R'") == "1_[1-4%2]|PD|12:00:00|(JobHeldUser)\n"
    shell("scancel 1_2; scontrol release 1; sbatch -W -d afterany:1 --wrap true")
    assert set(shell("sacct -nXP -j 1 -o jobid,state,exitcode | sed 's/ by [^|]*//'").split()) == {
        "1_1|COMPLETED|0:0",
        "1_[2%2]|CANCELLED|0:0",
        "1_3|COMPLETED|0:0",
        "1_4|FAILED|1:0",
    }


def test_srun_and_salloc_pass_on_input_and_the_exit_status(daemon):
    assert shell("seq 3 | srun -Q wc -l") == "3\n"
    assert (
        shell("salloc -Q -N 2 sh -c 'srun printenv SLURM_NODEID | sort; exit 5' || echo $?")
        == "0\n1\n5\n"
    )
    assert shell("sinfo -h -o '%P %D %N'") == "default* 2 n[1-2]\n"


@pytest.mark.parametrize("compiler", ["mpicc.mpich", "mpicc.openmpi"])
def test_srun_starts_one_world_of_mpi(daemon, compiler):
    shell(f"{compiler} {Path(__file__).parents[1]}/e2e/allreduce.c -o allreduce")
    local = "OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo UCX_TLS=self,posix"
    shell(f"{local} sbatch -W -N 2 -n 3 -o o --wrap 'srun ./allreduce'")
    assert "world 3 sum 6" in Path("o").read_text()


def test_what_we_lack_is_refused_and_a_missing_daemon_is_no_empty_list(daemon):
    assert "--licenses is not supported" in shell("! sbatch -L matlab --wrap true")
    daemon.kill()
    assert "Unable to contact slurm controller" in shell("! squeue")


def test_a_steps_file_is_emptied_once_for_all_nodes(daemon):
    for _ in range(3):
        assert shell("srun -Q -N 2 -n 4 -o o printenv SLURM_PROCID; sort o") == "0\n1\n2\n3\n"


def test_a_step_has_the_scripts_limits_and_one_failure_can_end_it(daemon):
    assert shell("ulimit -Sn 999; umask 077; srun -Q sh -c 'ulimit -n; umask'") == "999\n0077\n"
    tasks = "sh -c '[ $SLURM_PROCID = 1 ] && exit 3; sleep 600'"
    said = shell(f"srun -Q -K -w n1 -n 2 {tasks} || echo $?")
    assert said == "srun: error: n1: task 1: Exited with exit code 3\n3\n"


def test_a_cancelled_jobs_tasks_get_one_sigterm_and_its_output_says_so(daemon):
    Path("task").write_text("trap 'echo TERM' TERM; touch up; while :; do sleep 600 & wait; done")
    shell("sbatch -o o --wrap 'srun sh task'")
    eventually(Path("up").exists)
    shell("scancel 1")
    eventually(lambda: daemon.json("queues")["queues"][0]["running"] == 0)
    assert Path("o").read_text().split().count("TERM") == 1
    assert "*** JOB 1 ON n1 CANCELLED AT" in Path("o").read_text().replace("n2", "n1")


def test_an_empty_filter_cancels_nothing(daemon):
    shell("sbatch -H --wrap true")
    for words in ("-n ''", "-u ''", "-p ''", "--me ''"):
        shell(f"! scancel {words}")
    assert shell("squeue -h -o %t") == "PD\n"


def test_singletons_that_are_submitted_together_run_in_turn(daemon):
    job = "sbatch -Q -W -J one -d singleton --wrap 'echo start >>o; sleep 0.2; echo end >>o'"
    shell(f"for _ in 1 2 3 4; do {job} & done; wait")
    assert Path("o").read_text() == 4 * "start\nend\n"
