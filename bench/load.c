/*
 * The program that the benchmarks profile: load PATTERN STEPS [THREADS [WIDTH]]
 *
 * A step is two clSetKernelArg and one launch, with clFinish every 100, unless the pattern says otherwise. WIDTH is how
 * many kernels, buffers or queues there are. LOAD_LOADER names a loader to dlopen() in place of the linked one.
 * LOAD_IDLE_THREAD adds a thread that does nothing.
 *
 * The pattern "floor" is "plain" with the least that any profiler must add: it asks for each event and reads its times.
 */
#include "clprof.h"
#include "core/opencl/dispatch.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum pattern {
    PLAIN,
    WAIT_EACH,
    NO_WAIT,
    OWN_EVENTS,
    TRANSFERS,
    MAPS,
    KERNELS,
    BUFFERS,
    QUEUES,
    SIZES,
    SCOPES,
    QUERIES,
    LATENCY,
    LONG_KERNELS,
    FLOOR
};
static const char *const patterns[] = {"plain",  "wait_each", "no_wait", "own_events",   "transfers",
                                       "maps",   "kernels",   "buffers", "queues",       "sizes",
                                       "scopes", "queries",   "latency", "long_kernels", "floor"};

enum { STEPS_PER_WAIT = 100 };

static union dispatch cl;
static enum pattern pattern;
static long steps, width = 1;
static cl_device_id device;
static cl_context context;
static cl_program program;

static void check(cl_int status)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "load: OpenCL error %d\n", status);
        exit(1);
    }
}

struct objects {
    cl_command_queue *queues;
    cl_kernel *kernels;
    cl_mem *buffers;
    long queue_count, kernel_count, buffer_count;
};

static struct objects create_objects(void)
{
    struct objects made = {calloc((size_t)width, sizeof(void *)), calloc((size_t)width, sizeof(void *)),
                           calloc((size_t)width, sizeof(void *)), pattern == QUEUES ? width : 1,
                           pattern == KERNELS ? width : 1,        pattern == BUFFERS ? width : 1};
    cl_int status = CL_SUCCESS;
    char name[32] = "step_once";
    for (long i = 0; i < made.queue_count && !status; i++)
        made.queues[i] =
            cl.clCreateCommandQueue(context, device, pattern == FLOOR ? CL_QUEUE_PROFILING_ENABLE : 0, &status);
    for (long i = 0; i < made.kernel_count && !status; snprintf(name, sizeof name, "step%ld", i))
        made.kernels[i++] = cl.clCreateKernel(program, name, &status);
    for (long i = 0; i < made.buffer_count && !status; i++)
        made.buffers[i] = cl.clCreateBuffer(context, CL_MEM_READ_WRITE, 4096, NULL, &status);
    check(status);
    return made;
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static void move_data(cl_command_queue queue, cl_mem buffer, long step)
{
    static _Thread_local char host[256];
    cl_int status;
    if (pattern == MAPS) {
        void *mapped =
            cl.clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 0, sizeof host, 0, NULL, NULL, &status);
        check(cl.clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
    } else if (step % 2) {
        check(cl.clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof host, host, 0, NULL, NULL));
    } else {
        check(cl.clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof host, host, 0, NULL, NULL));
    }
}

static void read_times_and_release(const cl_event *events, long count)
{
    for (long i = 0; i < count; i++) {
        cl_ulong time_ns;
        for (cl_uint which = CL_PROFILING_COMMAND_QUEUED; which <= CL_PROFILING_COMMAND_END; which++)
            check(cl.clGetEventProfilingInfo(events[i], which, sizeof time_ns, &time_ns, NULL));
        check(cl.clReleaseEvent(events[i]));
    }
}

static void *run_steps(void *unused)
{
    struct objects own = create_objects();
    float *latencies_ns = calloc(pattern == LATENCY ? (size_t)steps : 1, sizeof(float));
    long wait_every = pattern == WAIT_EACH ? 1 : pattern == NO_WAIT ? steps : STEPS_PER_WAIT, until_wait = wait_every;
    cl_event held[STEPS_PER_WAIT];
    cl_int rounds = pattern == LONG_KERNELS ? (cl_int)width : 0;
    for (long step = 0, turn = 0; step < steps; step++, turn = turn + 1 < width ? turn + 1 : 0) {
        cl_command_queue queue = own.queues[pattern == QUEUES ? turn : 0];
        cl_kernel kernel = own.kernels[pattern == KERNELS ? turn : 0];
        cl_mem buffer = own.buffers[pattern == BUFFERS ? turn : 0];
        size_t global = pattern == SIZES ? (size_t)step + 1 : 64;
        cl_event event = NULL;
        if (pattern == TRANSFERS || pattern == MAPS) {
            move_data(queue, buffer, step);
        } else {
            check(cl.clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer) |
                  cl.clSetKernelArg(kernel, 1, sizeof rounds, &rounds));
            int64_t start_ns = pattern == LATENCY ? read_clock_ns(CLOCK_MONOTONIC) : 0;
            check(cl.clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, NULL, 0, NULL,
                                            pattern == OWN_EVENTS ? &event
                                            : pattern == FLOOR    ? &held[until_wait - 1]
                                                                  : NULL));
            if (pattern == LATENCY)
                latencies_ns[step] = (float)(read_clock_ns(CLOCK_MONOTONIC) - start_ns);
        }
        if (pattern == OWN_EVENTS)
            cl.clReleaseEvent(event);
        if (--until_wait == 0) {
            check(cl.clFinish(queue));
            until_wait = wait_every;
            if (pattern == FLOOR)
                read_times_and_release(held, wait_every);
            if (pattern == QUERIES)
                clprof_session_stats(clprof_process_session(), "step_once", &(clprof_stats){0});
        }
    }
    for (long i = 0; i < own.queue_count; i++)
        check(cl.clFinish(own.queues[i]));
    if (pattern == LATENCY) {
        qsort(latencies_ns, (size_t)steps, sizeof(float), compare_floats);
        printf("%.0f %.0f %.0f %.0f\n", latencies_ns[steps / 2], latencies_ns[steps * 99 / 100],
               latencies_ns[steps * 999 / 1000], latencies_ns[steps - 1]);
    }
    free(latencies_ns);
    free(own.queues);
    free(own.kernels);
    free(own.buffers);
    return unused;
}

static void *do_nothing(void *unused)
{
    pause();
    return unused;
}

static void open_device(void)
{
    const char *source = "kernel void step_once(global float *out, int rounds) { float x = out[0];"
                         "for (int i = 0; i < rounds; i++) x = x * 0.5f + 1; out[get_global_id(0) % 1024] = x; }";
    void *loader = getenv("LOAD_LOADER") ? dlopen(getenv("LOAD_LOADER"), RTLD_NOW) : RTLD_DEFAULT;
    for (int api = 0; api < LOADER_API_COUNT; api++)
        cl.functions[api] = dlsym(loader, api_name(api));
    cl_platform_id platform;
    cl_int status;
    check(cl.clGetPlatformIDs(1, &platform, NULL));
    check(cl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = cl.clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    program = cl.clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(cl.clBuildProgram(program, 1, &device, "", NULL, NULL));
}

int main(int argc, char **argv)
{
    while (argc > 2 && pattern < LENGTH(patterns) && strcmp(argv[1], patterns[pattern]) != 0)
        pattern++;
    long count = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
    if (argc < 3 || pattern == LENGTH(patterns) || count < 1 || count > 1024) {
        fputs("usage: load PATTERN STEPS [THREADS [WIDTH]]\n", stderr);
        return 2;
    }
    steps = strtol(argv[2], NULL, 10) / count;
    width = argc > 4 ? max64(strtol(argv[4], NULL, 10), 1) : 1;
    for (long step = 0; pattern == SCOPES && step < steps; step++) {
        CLPROF_SCOPE("a typical scope name");
    }
    if (pattern == SCOPES)
        return 0;
    open_device();
    pthread_t threads[1024];
    if (getenv("LOAD_IDLE_THREAD"))
        pthread_create(&threads[0], NULL, do_nothing, NULL);
    for (long i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, run_steps, NULL);
    run_steps(NULL);
    for (long i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
