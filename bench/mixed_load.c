/*
 * A program with no regular pattern, for the mock drivers: mixed_load STEPS THREADS QUEUES KERNELS SITES [kill]
 *
 * Each step draws a queue, a kernel, a work size, a duration and one of up to 4,096 call sites. Most steps launch, and
 * some move data, allocate or wait. One launch in four depends on the last command of another queue. The threads share
 * the steps, and each has queues and kernels of its own. With "kill" it ends by SIGKILL. LOAD_OPTIONS holds the
 * options that the kernels are built with.
 */
#include "clprof.h"
#include "core/base/hash.h"
#include "tests/subjects/subject.h"

#include <signal.h>

enum { STEPS = 1, THREADS, QUEUES, KERNELS, SITES, KILL };
enum { MOST_SITES = 4096, SITES_PER_CALL = 16, STEPS_PER_SCOPE = 500, MOST_BYTES = 4096 };

static struct rig rig;
static long counts[KILL];

struct worker {
    cl_command_queue *queues;
    cl_event *last_events; /* of each queue */
    cl_kernel *kernels;
    uint64_t random;
    char data[MOST_BYTES];
};

static long draw(struct worker *worker, long count)
{
    worker->random = worker->random * 6364136223846793005 + 1442695040888963407;
    return (long)(worker->random >> 33) % count;
}

static void launch_one(struct worker *worker, long queue)
{
    long kernel = draw(worker, counts[KERNELS]);
    size_t global = (size_t)1024 << draw(worker, 1 + kernel % 3), local = 64;
    cl_ulong duration_ns = (cl_ulong)(100 + kernel % 200 + draw(worker, 50));
    cl_event before = draw(worker, 4) ? NULL : worker->last_events[draw(worker, counts[QUEUES])], event;
    CHECK(clSetKernelArg(worker->kernels[kernel], 1, sizeof duration_ns, &duration_ns));
    CHECK(clEnqueueNDRangeKernel(worker->queues[queue], worker->kernels[kernel], 1, NULL, &global, &local,
                                 before != NULL, before ? &before : NULL, &event));
    CHECK(clFlush(worker->queues[queue]));
    if (worker->last_events[queue])
        CHECK(clReleaseEvent(worker->last_events[queue]));
    worker->last_events[queue] = event;
}

__attribute__((noinline)) static void take_step(struct worker *worker)
{
    long queue = draw(worker, counts[QUEUES]), chance = draw(worker, 100);
    size_t size = 1 + (size_t)draw(worker, MOST_BYTES);
    if (chance < 90)
        launch_one(worker, queue);
    else if (chance < 94)
        CHECK(clEnqueueWriteBuffer(worker->queues[queue], rig.buffer, CL_FALSE, 0, size, worker->data, NO_EVENTS));
    else if (chance < 96)
        CHECK(clEnqueueReadBuffer(worker->queues[queue], rig.buffer, CL_TRUE, 0, size, worker->data, NO_EVENTS));
    else if (chance < 97)
        CHECK(clReleaseMemObject(new_buffer(&rig, size)));
    else
        CHECK(clFinish(worker->queues[queue]));
}

/* Each digit of `site` picks one of 16 calls. The statement after each differs, so the compiler keeps them apart. */
__attribute__((noinline)) static void take_step_at(struct worker *worker, long site, long sites)
{
#define CALL(digit)                                                                                                    \
    case digit:                                                                                                        \
        take_step_at(worker, site / SITES_PER_CALL, sites / SITES_PER_CALL);                                           \
        __asm__ volatile("" ::"i"(digit));                                                                             \
        break;
#define FOUR_CALLS(first) CALL(first) CALL((first) + 1) CALL((first) + 2) CALL((first) + 3)
    switch (sites > 1 ? site % SITES_PER_CALL : -1) {
        FOUR_CALLS(0) FOUR_CALLS(4) FOUR_CALLS(8) FOUR_CALLS(12);
    default:
        take_step(worker);
    }
}

static void *work(void *next_seed)
{
    struct worker worker = {
        calloc((size_t)counts[QUEUES], sizeof(void *)), calloc((size_t)counts[QUEUES], sizeof(void *)),
        calloc((size_t)counts[KERNELS], sizeof(void *)), hash_word(0, (uint64_t)++ * (_Atomic long *)next_seed)};
    if (!worker.queues || !worker.last_events || !worker.kernels)
        abort();
    for (long i = 0; i < counts[QUEUES]; i++)
        worker.queues[i] = new_queue(&rig, 0);
    char name[32];
    for (long i = 0; i < counts[KERNELS]; i++) {
        snprintf(name, sizeof name, "kernel_%ld", i);
        worker.kernels[i] = new_kernel(&rig, rig.program, name, 0);
    }
    for (long left = counts[STEPS] / counts[THREADS]; left > 0; left -= STEPS_PER_SCOPE) {
        CLPROF_SCOPE("round");
        for (long step = 0; step < min64(left, STEPS_PER_SCOPE); step++)
            take_step_at(&worker, draw(&worker, counts[SITES]), MOST_SITES);
    }
    for (long i = 0; i < counts[QUEUES]; i++)
        CHECK(clFinish(worker.queues[i]));
    free(worker.queues);
    free(worker.last_events);
    free(worker.kernels);
    return NULL;
}

int main(int argc, char **argv)
{
    for (int i = STEPS; i < KILL; i++)
        if (i >= argc || (counts[i] = number_or(argv[i], 0)) < 1) {
            fputs("usage: mixed_load STEPS THREADS QUEUES KERNELS SITES [kill]\n", stderr);
            return 2;
        }
    rig_open(&rig);
    rig.program = new_program(&rig, getenv("LOAD_OPTIONS"));
    _Atomic long next_seed = 0;
    run_threads((int)counts[THREADS], work, &next_seed);
    return argc > KILL ? raise(SIGKILL) : 0;
}
