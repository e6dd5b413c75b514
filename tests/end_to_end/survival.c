/* Nothing is lost, however the program waits or ends. */
#include "exporters/input.h"
#include "tests/end_to_end/harness.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

SUITE(survival);

#define FIVE "subject script 5{ launch=work } finish "

Test(survival, a_program_that_only_polls)
{
    run_fails(137, "profiled subject polls");
    recover();
    expect_in("recovered.json", "all_timed, launches == 50");
}

Test(survival, a_program_that_goes_quiet)
{
    run("on_mock profiled subject script 5{ launch=work,1e6 } say=quiet await=go >said & await quiet said; "
        "for i in $(seq 500); do clprof report --format json run.clprof >live.json && jq -e '.kernels[0].succeeded == "
        "5' live.json && break; "
        "sleep 0.02; done; touch go; wait $!");
    expect_in("live.json", "kernel(\"work\").time_ns.count == 5, .capture.running, .session.finalized == false, "
                           ".session.end_time == null");
}

Test(survival, a_command_that_waits_for_ever)
{
    run("profiled subject gated");
    expect("kernel(\"work\").succeeded == 10, kernel(\"other\").unfinished == 1, (.in_flight | only | .name == "
           "\"other\", .start_ns == null)");
    expect_part("err", "1 unfinished command");
}

Test(survival, a_command_that_fails_with_its_user_event)
{
    run("profiled subject gated fails");
    /* Intel's runtime calls such a command complete, and gives it no start. */
    expect("kernel(\"work\").succeeded == 10, (kernel(\"other\") | .failed + .unfinished + .untimed == 1, "
           ".time_ns.count == 0)");
}

Test(survival, ten_thousand_short_threads)
{
    run("on_mock profiled subject short_threads 1000 && on_mock profiled subject short_threads 10000");
    char *rest;
    long few_kib = strtol(contents("out"), &rest, 10), many_kib = strtol(rest, NULL, 10);
    cr_expect_lt(many_kib - few_kib, 6 * KIB);
    cr_expect_lt(file_bytes("run.clprof"), 3 * MIB);
    expect("kernel(\"work\").time_ns.count == 10000, (.events | map(.thread) | unique | length) > 9000");
}

static void expect_ending(const char *command, int status, const char *reason, int launches)
{
    run_fails(status, "%s", command);
    run_fails(status, "%s", strstr(command, "on_mock") ? "on_mock profiled $TEST_ENDING" : "profiled $TEST_ENDING");
    expect(".session.finalized, (.session.end_reason | is(\"%s\")), (launches | is(%d)), (commands[] | .succeeded == "
           ".count)",
           reason, launches);
}

#define ENDS(prefix, command, ...) (setenv("TEST_ENDING", command, true), expect_ending(prefix command, __VA_ARGS__))

Test(survival, exits)
{
    ENDS("", "subject ends from_thread", 3, "exit", 5);
    ENDS("", "subject ends _exit", 3, "_exit", 5);
    ENDS("", "subject ends quick_exit", 3, "_exit", 5);
    ENDS("on_mock ", "subject ends pthread_exit", 0, "exit", 7);
    ENDS("on_mock ", "subject works_at_exit", 0, "exit", 11);
}

Test(survival, opencl_in_exit_handlers_on_the_real_driver)
{
    run("need_pocl; profiled subject works_at_exit");
    expect("all_timed, launches == 11");
}

Test(survival, signals)
{
    ENDS("env --default-signal ", FIVE "signal=2", 130, "SIGINT", 5);
    ENDS("", FIVE "signal=15", 143, "SIGTERM", 5);
    ENDS("", FIVE "signal=1", 129, "SIGHUP", 5);
    ENDS("", "subject ends handler_exits", 2, "_exit", 5);
    ENDS("", "subject ends handler_dies", 130, "SIGINT", 5);
}

Test(survival, a_signal_in_the_middle_of_a_storm)
{
    for (int i = 0; i < 10; i++) {
        run_fails(143, "rm -f run.*; on_mock profiled timeout --preserve-status 0.%d subject crowd 4 1e9", 20 + i);
        expect(".session.end_reason == \"SIGTERM\", (.losses | add) == 0");
    }
}

Test(survival, crashes_leave_the_capture_with_what_was_in_flight)
{
    static const int signals[] = {SIGABRT, SIGSEGV, SIGKILL};
    for (size_t i = 0; i < LENGTH(signals); i++) {
        /* The handler of PoCL's compiler takes the first. */
        run_fails(128 + signals[i], "profiled " FIVE "launch=other,1e12 2{ signal=%d }", signals[i]);
        cr_expect_eq(file_bytes("run.json"), -1);
        recover();
        expect_in("recovered.json", "kernel(\"work\").succeeded == 5, (.in_flight | only | .name == \"other\"), "
                                    ".session.finalized == false, .capture.running == false");
    }
    run("clprof report run.clprof");
    expect_part("out", "not finalized");
}

Test(survival, which_kernel_hung)
{
    run("on_mock profiled subject script launch=fine finish launch=hangs,1e12 launch=behind say=waiting finish >said & "
        "await waiting said; "
        "until clprof report run.clprof | grep -q 'in clFinish'; do sleep 0.02; done; pkill -KILL -P $!; wait; clprof "
        "report run.clprof");
    expect_part("out", "was in clFinish");
    expect_part("out", "the oldest is hangs");
    recover();
    expect_in(
        "recovered.json",
        "(.blocked_calls | only | .name == \"clFinish\"), (.in_flight | map(.name) | is([\"hangs\", \"behind\"]))");
}

Test(survival, a_crash_inside_a_launch_names_the_kernel)
{
    run_fails(139, "on_mock profiled subject script launch=crashes");
    recover();
    expect_in("recovered.json", ".blocked_calls | only | .name == \"clEnqueueNDRangeKernel\", .kernel == \"crashes\"");
}

Test(survival, every_kind_of_wait_covers_its_commands)
{
    run_fails(137, "on_mock profiled subject waits_for_one");
    recover();
    expect_in("recovered.json",
              "(kernel(\"work\", \"other\", \"third\") | .succeeded == 1), kernel(\"endless\").unfinished == 100");
}

Test(survival, exec_keeps_both_captures)
{
    run("on_mock profiled subject ends exec && clprof report --format json run.*.clprof >before.json");
    expect("counts | is([[\"other\", 1]])");
    expect_in("before.json", "kernel(\"work\").succeeded == 5, .session.finalized == false");
}

Test(survival, one_profile_per_process_that_used_opencl)
{
    static const char *const commands[] = {"profiled subject forks_first", "profiled subject forks_later",
                                           "on_mock profiled subject forks_later on"};
    static const char *const counts[] = {"[5,7]\n", "[6]\n", "[6,7]\n"};
    for (size_t i = 0; i < LENGTH(commands); i++) {
        run("export CLPROF_OUTPUT=%zu/; %s && jq -sc 'map(.kernels[0].succeeded) | sort' %zu/*.json", i, commands[i],
            i);
        expect_output(counts[i]);
    }
    run("jq -s 'map(.session.correlation_id) | unique | length' 0/*.json; jq -s 'map(.session.id) | unique | length' "
        "0/*.json");
    expect_output("1\n2\n");
}

Test(survival, the_drivers_linker_leaves_nothing)
{
    run("need_pocl; mkdir cache && POCL_CACHE_DIR=$PWD/cache CLPROF_OUTPUT=files/ profiled " FIVE
        "&& ls files | wc -l");
    expect_output("2\n");
}

Test(survival, sixteen_threads_lose_no_command)
{
    run("profiled subject crowd 16 500");
    expect("all_timed, (counts | is([[\"other\", 4000], [\"work\", 4000]])), .memory.live_bytes == 0");
}

Test(survival, a_driver_that_hangs_cannot_hold_up_the_exit)
{
    run("MOCK_FAULT=hangs_other_threads on_mock profiled " FIVE "launch=other host=1e8");
    expect("kernel(\"work\").succeeded == 5, kernel(\"other\").unfinished == 1");
}

Test(survival, a_driver_whose_status_lags_behind_its_waits)
{
    run_fails(137, "MOCK_FAULT=late_status on_mock profiled " FIVE "signal=9");
    recover();
    expect_in("recovered.json", "kernel(\"work\").time_ns.count == 5");
}

/* Returns how many launches the storm had waited for when it was killed. */
static long kill_storm(unsigned seed)
{
    int fd = open("waited", O_RDWR | O_CREAT | O_TRUNC, 0600);
    cr_assert(fd >= 0 && !ftruncate(fd, sizeof(long)));
    volatile long *waited = mmap(NULL, sizeof(long), PROT_READ, MAP_SHARED, fd, 0);
    setenv("CLPROF_MAX_CAPTURE", seed % 2 ? "1GiB" : "256K", true);
    setenv("CLPROF_MAX_EVENTS", "100", true);
    pid_t storm = fork();
    if (!storm) {
        execlp("bash", "bash", "-c",
               ". $ROOT/tests/end_to_end/prelude.sh; on_mock profiled exec subject crowd 4 1e9 waited", NULL);
        _exit(1);
    }
    while (!*waited)
        cr_assert(!waitpid(storm, NULL, WNOHANG) && !usleep(200));
    sleep_ns(rand_r(&seed) % 100000 * MICROSECOND);
    kill(storm, SIGKILL);
    waitpid(storm, NULL, 0);
    long count = *waited;
    munmap((void *)waited, sizeof(long));
    close(fd);
    return count;
}

Test(survival, two_hundred_kills_at_random_moments)
{
    int past_the_limit = 0;
    for (unsigned seed = 0; seed < 200; seed++) {
        unlink("run.clprof");
        long waited = kill_storm(seed), recorded = 0;
        struct profile profile = {0};
        char *problem = input_read("run.clprof", WHOLE_SESSION, &profile, &(struct input_file){0});
        cr_assert_null(problem, "seed %u: the capture %s", seed, problem);
        list_each(kernel, &profile.kernels)
            recorded += kernel->time_ns.count;
        cr_assert(recorded >= waited && recorded <= waited + 400, "seed %u: %ld recorded, %ld waited for", seed,
                  recorded, waited);
        cr_assert(!profile.capture.incomplete && !profile.losses[LOSS_ORPHANS] && !profile.losses[LOSS_RECORDS],
                  "seed %u", seed);
        past_the_limit += profile.capture.timeline_end == TIMELINE_LIMIT;
        profile_free(&profile);
    }
    cr_expect_gt(past_the_limit, 10, "too few kills came while the ring was in use");
}
