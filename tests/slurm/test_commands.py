"""What scripts rely on most. scripts/check-slurm compares far more with the real Slurm."""

import subprocess
from pathlib import Path

import pytest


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
