"""MPI, Slurm and Flux."""

import os
import re
import time
from collections import Counter
from pathlib import Path

from pytest import approx

from harness import clprof, files, load, load_trace, need, profiled, recover, run, script
from profiles import only

# Rank 2 takes four times as long as the others.
UNEVEN = ["sh", "-c", "rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}; "
                      "subject script 10{ launch=work,$((rank == 2 ? 4000000 : 1000000)) } finish"]


def assert_one_job_of_four(printed):
    assert printed.count("Wall time") == 1
    assert len(files("job/*.json")) == 4
    report = clprof("report", "job")
    assert "the slowest is rank 2" in report.out
    assert report.err == ""
    merged = recover("job")
    assert [process.rank for process in merged.processes] == [0, 1, 2, 3]
    assert merged.launches == 40
    assert merged.imbalance.share == approx(4 / 1.75 - 1, rel=0.001)


def test_open_mpi():
    mpirun = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "plm", "isolated", "-n", "4"]
    printed = {}
    for folder in "job", "other":
        os.mkdir(folder)
        printed[folder] = run([*mpirun, "clprof", "run", "--", *UNEVEN], driver="mock", cwd=folder).err
    assert len({load(name).session.correlation_id for name in files("*/*.json")}) == 2
    assert_one_job_of_four(printed["job"])


def test_mpich():
    need(["mpiexec.mpich", "--version"])
    mpiexec = ["mpiexec.mpich", "-launcher", "fork", "-n", "4"]
    assert_one_job_of_four(run([*mpiexec, "clprof", "run", "-o", "job/run.json", "--", *UNEVEN], driver="mock").err)


def test_slurm_and_pmix_variables():
    step = {"SLURM_JOB_ID": 77, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 4, "CLPROF_OUTPUT": "job/run.json"}
    printed = ""
    for rank in range(4):
        printed += profiled(UNEVEN, driver="mock", env={**step, "PMI_RANK": rank, "SLURM_PROCID": rank}).err
    assert files("job/*.json") == ["job/run.json", "job/run.rank1.json", "job/run.rank2.json", "job/run.rank3.json"]
    assert_one_job_of_four(printed)

    pmix = {"PMIX_RANK": 7, "PMIX_NAMESPACE": "x", "CLPROF_OUTPUT": "r%r.json"}
    profiled(script("launch=a finish"), driver="mock", env=pmix)
    assert load("r7.json").processes[0].rank == 7
    assert load("r7.json").session.correlation_id.startswith("job-")


def test_flux_variables():
    def process(job, size, rank):
        env = {"FLUX_JOB_ID": job, "FLUX_JOB_SIZE": size, "FLUX_TASK_RANK": rank, "CLPROF_OUTPUT": "run.json"}
        profiled(script("launch=a finish"), driver="mock", env=env)
        profile = load(f"run.rank{rank}.json" if rank else "run.json")
        assert profile.processes[0].rank == rank
        return profile.session.correlation_id

    assert process("ƒD2e73NP", 4, 1) == process("ƒD2e73NP", 4, 2) != process("ƒDCB6RV", 4, 3)
    assert process("ƒ3ETxsR9H", 1, 0) != process("ƒ3ETxsR9H", 1, 0), "a job of one task may be a shell"


def test_traces_line_up_by_utc():
    began = time.time()
    profiled(script("launch=first finish"), driver="mock", env={"CLPROF_OUTPUT": "job/"})
    time.sleep(0.3)
    profiled(script("launch=second finish"), driver="mock", env={"CLPROF_OUTPUT": "job/"})
    whole_us = (time.time() - began) * 1e6

    clprof("export", "-o", "all.trace.json", "job")
    kernels = [event for event in load_trace("all.trace.json") if event.get("cat") == "kernel"]
    first, second = sorted(kernels, key=lambda event: event.ts)
    assert (first.name, second.name) == ("first", "second")
    assert 3e5 <= second.ts - first.ts <= whole_us
    assert first.pid != second.pid


def test_ranks_with_one_pid_keep_their_own_commands_in_a_trace_of_their_profiles():
    for rank, launches in enumerate([2, 3]):
        profiled(script(f"{launches}{{ launch=a,1000 }} finish"), driver="mock", env={"PMIX_RANK": rank})
        text = re.sub(r'"pid":\d+', '"pid":7', Path(only(files("run*.json"))).read_text())
        for written in files("run*"):
            Path(written).unlink()
        Path(f"host{rank}.json").write_text(text)
    clprof("export", "-o", "both.trace.json", "host0.json", "host1.json")
    drawn = Counter(event.pid for event in load_trace("both.trace.json") if event.get("cat") == "kernel")
    assert sorted(drawn.values()) == [2, 3]
