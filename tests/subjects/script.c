/*
 * A scenario spelled out on the command line, one step to an argument. "N{" and "}" repeat the steps between.
 *
 *   launch=NAME[,NS[,GLOBAL[,LOCAL]]]   finish   queue=I   unordered   after   host=NS    read=BYTES   write=BYTES
 *   map   unmap   alloc=BYTES   free    build=OPTIONS      begin=NAME  end     pause      resume       reset
 *   signal=N      say=TEXT      sum     await=FILE         flush       marker      barrier      image=BYTES
 *   map_shared    unmap_shared  nap=NS  clock              profiled     stream=BYTES    blocking_write=BYTES
 *
 * A "#" in a name or a size stands for the innermost repeat's count so far. "after" makes the next launch wait for the
 * last. Reads and maps block, and writes do not; "image" writes one. "nap" takes real time and no simulated time, which
 * gives other threads a turn. "clock" prints the nanoseconds since the script began. "profiled" goes on in a new
 * queue with profiling. "stream" is a write from another address each time.
 *
 * script_events.c has more steps.
 */
#include "clprof.h"
#include "tests/subjects/script_events.h"

#include <signal.h>
#include <unistd.h>

enum { QUEUES = 33, HOST_BYTES = 64 << 20 };

static struct {
    struct rig *rig;
    cl_command_queue queues[QUEUES], queue;
    cl_program program;
    cl_kernel kernel;
    char kernel_name[256];
    cl_mem large, allocated;
    void *mapped, *host, *shared;
    int64_t began_ns;
} state;

static void drop_kernel(void)
{
    if (state.kernel)
        CHECK(clReleaseKernel(state.kernel));
    state.kernel = NULL;
}

static void do_launch(char *text)
{
    const char *name = strsep(&text, ",");
    cl_ulong duration_ns = (cl_ulong)number_or(strsep(&text, ","), 1000);
    size_t global = (size_t)number_or(strsep(&text, ","), 1024), local = (size_t)number_or(text, 64);
    if (!state.kernel || strcmp(name, state.kernel_name) != 0) {
        drop_kernel();
        state.kernel = new_kernel(state.rig, state.program, name, duration_ns);
        snprintf(state.kernel_name, sizeof state.kernel_name, "%s", name);
    }
    CHECK(clSetKernelArg(state.kernel, 1, sizeof duration_ns, &duration_ns));
    cl_event event = NULL;
    const cl_event *before = take_dependency();
    cl_int status = clEnqueueNDRangeKernel(state.queue, state.kernel, 1, NULL, &global, local ? &local : NULL,
                                           before != NULL, before, &event);
    EXPECT(status == CL_SUCCESS || !strcmp(name, "refused"));
    set_last_event(event);
}

static void print_sum(void)
{
    cl_uint values[BUFFER_BYTES / sizeof(cl_uint)] = {0}, sum = 0;
    CHECK(clEnqueueReadBuffer(state.queue, state.rig->buffer, CL_TRUE, 0, sizeof values, values, NO_EVENTS));
    for (size_t i = 0; i < LENGTH(values); i++)
        sum = sum * 31 + values[i];
    printf("sum %u\n", sum);
}

static void transfer(bool reads, size_t size, size_t offset)
{
    if (!state.large) {
        state.large = new_buffer(state.rig, HOST_BYTES);
        state.host = calloc(1, HOST_BYTES);
    }
    char *host = (char *)state.host + offset;
    CHECK(reads ? clEnqueueReadBuffer(state.queue, state.large, CL_TRUE, 0, size, host, NO_EVENTS)
                : clEnqueueWriteBuffer(state.queue, state.large, CL_FALSE, 0, size, host, NO_EVENTS));
}

static void write_image(size_t size, cl_event *event)
{
    static char pixels[BUFFER_BYTES];
    size_t origin[3] = {0}, region[3] = {size / 4, 1, 1};
    EXPECT(size <= sizeof pixels);
    cl_mem image =
        CREATE(clCreateImage, state.rig->context, CL_MEM_READ_ONLY, &(cl_image_format){CL_RGBA, CL_UNORM_INT8},
               &(cl_image_desc){CL_MEM_OBJECT_IMAGE2D, region[0], 1}, NULL);
    CHECK(clEnqueueWriteImage(state.queue, image, CL_FALSE, origin, region, 0, 0, pixels, 0, NULL, event));
    CHECK(clReleaseMemObject(image));
}

/* Like a launch, each of these leaves its event as the last one. */
static bool do_command_with_event(const char *verb, long number)
{
    cl_event event = NULL;
    if (IS("marker")) {
        CHECK(clEnqueueMarkerWithWaitList(state.queue, 0, NULL, &event));
    } else if (IS("barrier")) {
        CHECK(clEnqueueBarrierWithWaitList(state.queue, 0, NULL, &event));
    } else if (IS("image")) {
        write_image((size_t)number, &event);
    } else if (IS("map_shared")) {
        if (!state.shared)
            NEED(state.shared = clSVMAlloc(state.rig->context, CL_MEM_READ_WRITE, BUFFER_BYTES, 0));
        CHECK(clEnqueueSVMMap(state.queue, CL_TRUE, CL_MAP_WRITE, state.shared, BUFFER_BYTES, 0, NULL, &event));
    } else if (IS("unmap_shared")) {
        CHECK(clEnqueueSVMUnmap(state.queue, state.shared, 0, NULL, &event));
    } else {
        return false;
    }
    set_last_event(event);
    return true;
}

static bool do_device_step(const char *verb, char *text, long number)
{
    if (IS("launch")) {
        do_launch(text);
    } else if (IS("finish")) {
        CHECK(clFinish(state.queue));
    } else if (IS("flush")) {
        CHECK(clFlush(state.queue));
    } else if (IS("queue") || IS("unordered")) {
        cl_command_queue *queue = &state.queues[IS("queue") ? number % (QUEUES - 1) : QUEUES - 1];
        state.queue = *queue =
            *queue ? *queue : new_queue(state.rig, IS("queue") ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    } else if (IS("profiled")) {
        state.queue = new_queue(state.rig, CL_QUEUE_PROFILING_ENABLE);
    } else if (IS("read") || IS("write")) {
        transfer(IS("read"), (size_t)number, 0);
    } else if (IS("blocking_write")) {
        static char bytes[BUFFER_BYTES];
        CHECK(clEnqueueWriteBuffer(state.queue, state.rig->buffer, CL_TRUE, 0, (size_t)number, bytes, NO_EVENTS));
    } else if (IS("stream")) {
        static size_t chunks;
        transfer(false, (size_t)number, ++chunks);
    } else if (IS("map")) {
        state.mapped = CREATE(clEnqueueMapBuffer, state.queue, state.rig->buffer, CL_TRUE, CL_MAP_WRITE, 0,
                              BUFFER_BYTES, NO_EVENTS);
    } else if (IS("unmap")) {
        CHECK(clEnqueueUnmapMemObject(state.queue, state.rig->buffer, state.mapped, NO_EVENTS));
    } else if (IS("alloc")) {
        state.allocated = new_buffer(state.rig, (size_t)number);
    } else if (IS("free")) {
        CHECK(clReleaseMemObject(state.allocated));
    } else if (IS("build")) {
        drop_kernel();
        CHECK(clReleaseProgram(state.program));
        state.program = new_program(state.rig, text);
    } else {
        return do_command_with_event(verb, number);
    }
    return true;
}

static void do_host_step(const char *verb, const char *text, long number)
{
    if (IS("host"))
        spin_ns(number);
    else if (IS("nap"))
        usleep((useconds_t)(number / MICROSECOND));
    else if (IS("clock"))
        printf("%lld\n", (long long)(read_clock_ns(CLOCK_MONOTONIC_RAW) - state.began_ns));
    else if (IS("begin"))
        clprof_scope_begin(text);
    else if (IS("end"))
        clprof_scope_end();
    else if (IS("pause") || IS("resume") || IS("reset"))
        (IS("pause") ? clprof_disable : IS("resume") ? clprof_enable : clprof_reset)();
    else if (IS("signal"))
        raise((int)number);
    else if (IS("say"))
        puts(text);
    else if (IS("sum"))
        print_sum();
    else
        EXPECT(IS("await"));
    /* Unlike sleep_ns(), usleep() takes real time and no simulated time. */
    for (int i = 0; IS("await") && access(text, F_OK); i++) {
        EXPECT(i < 120000);
        usleep(1000);
    }
}

static void do_step(const char *step, long turn)
{
    char copy[4096], *text = copy;
    const char *mark = strchr(step, '#');
    if (mark)
        snprintf(copy, sizeof copy, "%.*s%ld%s", (int)(mark - step), step, turn + 1, mark + 1);
    else
        strncpy(copy, step, sizeof copy - 1)[sizeof copy - 1] = '\0';
    const char *verb = strsep(&text, "=");
    long number = number_or(text, 0);
    if (!do_device_step(verb, text, number) && !do_event_step(state.rig, verb, number))
        do_host_step(verb, text, number);
}

/* Returns where the block ends. */
static char **do_block(char **steps, long turn)
{
    for (; *steps && strcmp(*steps, "}") != 0; steps++) {
        char **first = steps + 1;
        long repeats = (*steps)[strlen(*steps) - 1] == '{' ? number_or(*steps, 1) : 0;
        if (!repeats)
            do_step(*steps, turn);
        for (long i = 0; i < repeats; i++)
            steps = do_block(first, i);
    }
    return steps;
}

SCENARIO(script)
{
    state.rig = rig;
    state.queue = state.queues[0] = rig->queue;
    CHECK(clRetainProgram(state.program = rig->program));
    state.began_ns = read_clock_ns(CLOCK_MONOTONIC_RAW);
    do_block(arguments, 0);
    drop_kernel();
    CHECK(clReleaseProgram(state.program));
    release_script_events();
    if (state.shared)
        clSVMFree(rig->context, state.shared);
    if (state.large)
        CHECK(clReleaseMemObject(state.large));
}
