/*
 * sampled_load DEPTH THREADS wait|compute|nap: for a second, the main thread reads the clock in a loop, DEPTH calls
 * deep. THREADS others, as deep, wait after a call of OpenCL, or do the same as the main one by ever new paths, or call
 * OpenCL between short sleeps. bench/sampling.py says what it prints.
 */
#include "tests/sampling/common.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* A longer gap is another process's turn. */
enum { SHORTEST_GAP_NS = 300, LONGEST_GAP_NS = 200000, RUN_NS = 1000000000, BURST_NS = 2000000 };

static struct device device;
static long depth;
static int64_t end_ns;
static _Atomic int64_t looped_ns, held_up_ns, measured_ns;

/* The gaps between two readings show a cost that is far smaller than the differences between two runs. */
APART void measured_loop(void)
{
    int64_t in_loop_ns = 0, in_gaps_ns = 0;
    for (int64_t before_ns = now_ns(), after_ns; in_loop_ns < BURST_NS && before_ns < end_ns; before_ns = after_ns) {
        int64_t gap_ns = (after_ns = now_ns()) - before_ns;
        in_loop_ns += gap_ns < LONGEST_GAP_NS ? gap_ns : 0;
        in_gaps_ns += gap_ns > SHORTEST_GAP_NS && gap_ns < LONGEST_GAP_NS ? gap_ns : 0;
    }
    looped_ns += in_loop_ns;
    held_up_ns += in_gaps_ns;
}

APART void measured_nap(void)
{
    clFlush(device.queue);
    sleep_for(random() % (10L * BURST_NS));
}

APART void wait_in_pool(void)
{
    clFlush(device.queue);
    sleep_for(end_ns - now_ns());
}

/* Each bit of `path` chooses between two lines. */
APART void descend(long levels, uint64_t path, void (*leaf)(void))
{
    volatile char locals[200];
    *locals = 0;
    if (!levels) {
        leaf();
    } else if (path & 1) {
        descend(levels - 1, path >> 1, leaf);
        locals[1] = 1;
    } else {
        descend(levels - 1, path >> 1, leaf);
        locals[2] = 2;
    }
    (void)*locals;
}

static int64_t own_cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * INT64_C(1000000000) + used.tv_nsec;
}

/* A thread that calls OpenCL is sampled by the wall clock, and any other only while it runs. */
static void *run_other(void *leaf)
{
    int64_t began_ns = now_ns();
    while (now_ns() < end_ns)
        descend(depth, leaf == measured_loop ? (uint64_t)random() % 256 : 0, leaf);
    measured_ns += leaf == measured_loop ? own_cpu_ns() : leaf == measured_nap ? now_ns() - began_ns : 0;
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    depth = strtol(argv[1], NULL, 10);
    long count = strtol(argv[2], NULL, 10);
    void (*leaf)(void) = !strcmp(argv[3], "compute") ? measured_loop
                         : !strcmp(argv[3], "nap")   ? measured_nap
                                                     : wait_in_pool;
    device = open_device(1000);
    start_kernel(device);
    clFinish(device.queue);
    end_ns = now_ns() + RUN_NS;
    pthread_t threads[count + 1];
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run_other, leaf);
    int64_t began_ns = now_ns();
    while (now_ns() < end_ns)
        descend(depth, 0, measured_loop);
    measured_ns += now_ns() - began_ns;
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("%f %" PRId64 " %" PRId64 "\n", (double)held_up_ns / (double)looped_ns, measured_ns, now_ns());
    return 0;
}
