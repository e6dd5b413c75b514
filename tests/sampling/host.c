/* Programs that are hard to sample, or hard to lay the blame in. scenario.h says how to run one. */
#include "tests/sampling/scenario.h"

#include <signal.h>
#include <sys/prctl.h>

APART void work(void)
{
    burn(number ? number : 100);
}

static void forks(void)
{
    run_in_child(work);
}

static void *fork_and_wait(void *unused)
{
    run_in_child(await_go);
    return unused;
}

static void thread_forks(void)
{
    pthread_join(start_thread(fork_and_wait, "forker", 0), NULL);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *wait_for_lock(void *unused)
{
    pthread_mutex_lock(&mutex);
    return unused;
}

static void *spin_for_ever(void *unused)
{
    for (;;) {
        compute_for(MILLISECOND);
        sched_yield();
    }
    return unused;
}

static void hang(void)
{
    pthread_mutex_lock(&mutex);
    for (int i = 0; i < 3; i++)
        start_thread(wait_for_lock, "locker", 0);
    start_thread(spin_for_ever, "spinner", 0);
    await_go();
}

static void *submit(void *unused)
{
    run_kernel();
    work();
    await_go();
    run_kernel();
    return unused;
}

APART void unrelated_work(void)
{
    burn(100);
}

static void *bystander(void *unused)
{
    unrelated_work();
    return unused;
}

static void feeder(void)
{
    start_thread(wait_for_ever, "idle", 0);
    pthread_t threads[] = {start_thread(submit, "feeder", 0), start_thread(bystander, "bystander", 0)};
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static void secretive(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    work();
    await_go();
}

APART void descend(long depth)
{
    volatile char locals[200];
    *locals = 0;
    if (depth)
        descend(depth - 1);
    else
        burn(100);
    (void)*locals;
}

static void deep(void)
{
    descend(number);
}

APART void leave_records(int depth)
{
    if (depth)
        leave_records(depth - 1);
    rounds_left = 0;
}

/* With frame pointers, the unused array holds the frame records of the calls before. */
APART void wait_with_array(void)
{
    volatile char unused[2000];
    /* Unlike open(), read() does not save the frame pointer. */
    if (read(open("go", O_RDWR), (char *)unused, 1) < 0)
        exit(1);
    (void)unused[0];
}

static void stale_frames(void)
{
    leave_records(100);
    wait_with_array();
    rounds_left = 0;
}

static void busy(void)
{
    work();
    rounds_left = 0;
}

static void waits(void)
{
    busy();
    await_go();
    rounds_left = 0;
}

static void waits_first(void)
{
    await_go();
    busy();
}

/* The launches fill a small capture several times over. */
static void storm(void)
{
    work();
    for (long i = 0; i < 250000; i++)
        run_kernel();
    await_go();
}

/* The sampler is a thread of the parent. */
static void outruns_sampler(void)
{
    kill(getppid(), SIGSTOP);
    work();
    kill(getppid(), SIGCONT);
}

static void nothing(void)
{
}

int main(int argc, char **argv)
{
    const struct scenario list[] = {{NAMED(forks)},
                                    {NAMED(hang)},
                                    {NAMED(feeder)},
                                    {NAMED(secretive)},
                                    {NAMED(deep)},
                                    {NAMED(stale_frames)},
                                    {NAMED(busy)},
                                    {NAMED(waits)},
                                    {NAMED(waits_first)},
                                    {NAMED(nothing)},
                                    {NAMED(thread_forks)},
                                    {NAMED(storm)},
                                    {NAMED(outruns_sampler)},
                                    {0}};
    const struct scenario *scenario = choose_scenario(list, argc, argv);
    device = open_device(1000);
    run_kernel();
    scenario->run();
    run_kernel();
    return 0;
}
