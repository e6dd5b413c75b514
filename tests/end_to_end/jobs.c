/* MPI and Slurm. */
#include "tests/end_to_end/harness.h"

SUITE(jobs);

#define UNEVEN                                                                                                         \
    "sh -c 'subject script 10{ launch=work,$((${OMPI_COMM_WORLD_RANK:-$PMI_RANK} == 2 ? 4000000 : 1000000)) } finish'"

static void expect_one_job_of_four(void)
{
    run("grep -c 'Wall time' said; ls job/*.json | wc -l; clprof report --format json job >merged.json; clprof report "
        "job");
    expect_part("out", "1\n4\n");
    expect_part("out", "the slowest is rank 2");
    cr_expect_str_eq(contents("err"), "");
    expect_in(
        "merged.json",
        "(.processes | map(.rank) | is([0, 1, 2, 3])), launches == 40, (.imbalance.share | near(4 / 1.75 - 1; 0.001))");
}

Test(jobs, open_mpi)
{
    run("mkdir job other; launch() { on_mock mpirun.openmpi --allow-run-as-root --oversubscribe --mca plm isolated -n "
        "4 clprof run -- " UNEVEN "; }; "
        "(cd job && launch 2>../said) && (cd other && launch) && jq -s 'map(.session.correlation_id) | unique | "
        "length' job/*.json other/*.json");
    expect_output("2\n");
    expect_one_job_of_four();
}

Test(jobs, mpich)
{
    run("type mpiexec.mpich || exit 77; on_mock mpiexec.mpich -launcher fork -n 4 clprof run -o job/run.json -- " UNEVEN
        " 2>said");
    expect_one_job_of_four();
}

Test(jobs, slurm_and_pmix_variables)
{
    run("for rank in 0 1 2 3; do PMI_RANK=$rank SLURM_PROCID=$rank SLURM_JOB_ID=77 SLURM_STEP_ID=0 "
        "SLURM_STEP_NUM_TASKS=4 CLPROF_OUTPUT=job/run.json "
        "on_mock profiled " UNEVEN "; done 2>said; ls job/*.json | xargs");
    expect_output("job/run.json job/run.rank1.json job/run.rank2.json job/run.rank3.json\n");
    expect_one_job_of_four();
    run("PMIX_RANK=7 PMIX_NAMESPACE=x CLPROF_OUTPUT=r%%r.json on_mock profiled subject script launch=a finish");
    expect_in("r7.json", ".processes[0].rank == 7, (.session.correlation_id | startswith(\"job-\"))");
}

Test(jobs, traces_line_up_by_utc)
{
    run("export CLPROF_OUTPUT=job/; on_mock profiled subject script launch=first finish; sleep 0.3; on_mock profiled "
        "subject script launch=second finish; "
        "clprof export -o all.trace.json job");
    expect_in("all.trace.json", "[.traceEvents[] | select(.cat == \"kernel\")] | sort_by(.ts) | map(.name) == "
                                "[\"first\", \"second\"], .[1].ts - .[0].ts >= 3e5, .[0].pid != .[1].pid");
}
