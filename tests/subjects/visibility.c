/* These print all that they can see, which must be the same with the profiler as without. */
#include "tests/subjects/subject.h"

#include <errno.h>
#include <signal.h>

#define SHOW(call)                                                                                                     \
    do {                                                                                                               \
        errno = 4321;                                                                                                  \
        cl_int shown = (call);                                                                                         \
        printf("%s = %d, errno %d\n", #call, shown, errno);                                                            \
    } while (0)

static void show_queue(const struct rig *rig, cl_command_queue queue, cl_int status)
{
    printf("created: %d\n", status);
    if (!queue)
        return;
    cl_command_queue_properties flags = 99;
    cl_queue_properties list[16] = {77, 77, 77};
    size_t size = 55;
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    printf("size: %d\n", clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 0, NULL, &size));
    printf("list: %d\n", clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, size, list, NULL));
    printf("flags %d, %zu bytes: %d %d %d %d %d\n", (int)flags, size, (int)list[0], (int)list[1], (int)list[2],
           (int)list[3], (int)list[4]);
    if (flags & CL_QUEUE_ON_DEVICE) {
        CHECK(clReleaseCommandQueue(queue));
        return;
    }
    cl_event event;
    cl_ulong time = 1;
    launch_after(queue, rig->kernel, NULL, &event);
    CHECK(clFinish(queue));
    printf("times: %d\n", clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
    CHECK(clReleaseCommandQueue(queue));
    printf("after its queue is gone: %d, %s\n",
           clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL),
           time == 1 ? "unwritten" : "written");
    CHECK(clReleaseEvent(event));
}

/* With an argument, also the lists that only the mock takes. */
SCENARIO(queues)
{
    enum { FLAGS = CL_QUEUE_PROPERTIES, VENDOR_KEY = 0x4444 };
    static const cl_queue_properties lists[][5] = {{0},
                                                   {FLAGS, 0},
                                                   {FLAGS, CL_QUEUE_PROFILING_ENABLE},
                                                   {FLAGS, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE},
                                                   {VENDOR_KEY, 0},
                                                   {VENDOR_KEY, 0, FLAGS, 0},
                                                   {FLAGS, CL_QUEUE_ON_DEVICE | 1}};
    cl_int status;
    for (int i = -1; i < (int)LENGTH(lists) - !*arguments; i++) {
        cl_command_queue queue =
            clCreateCommandQueueWithProperties(rig->context, rig->device, i < 0 ? NULL : lists[i], &status);
        show_queue(rig, queue, status);
    }
    for (cl_command_queue_properties flags = 0; flags < 4; flags++) {
        cl_command_queue queue = clCreateCommandQueue(rig->context, rig->device, flags, &status);
        show_queue(rig, queue, status);
    }
    for (int step = 0; *arguments && step < 3; step++) {
        cl_command_queue_properties old = 99;
        SHOW(clSetCommandQueueProperty(rig->queue, CL_QUEUE_PROFILING_ENABLE, step == 1, &old));
        printf("was %d\n", (int)old);
        CHECK(clRetainCommandQueue(rig->queue));
        show_queue(rig, rig->queue, 0);
    }
}

SCENARIO(invalid)
{
    size_t size = 64;
    cl_event untouched = (cl_event)&size, event = untouched;
    cl_int status = 1;
    char bytes[8];
    SHOW(clEnqueueNDRangeKernel(NULL, rig->kernel, 1, NULL, &size, NULL, 0, NULL, &event));
    SHOW(clEnqueueNDRangeKernel(rig->queue, rig->kernel, 1000000000, NULL, &size, NULL, 0, NULL, &event));
    SHOW(clEnqueueNDRangeKernel(rig->queue, rig->kernel, 0, NULL, &size, NULL, 0, NULL, NULL));
    SHOW(clEnqueueReadBuffer(rig->queue, NULL, CL_TRUE, 0, 8, bytes, 0, NULL, &event));
    SHOW(clEnqueueReadBuffer(rig->queue, rig->buffer, CL_TRUE, 0, SIZE_MAX / 2, bytes, 0, NULL, &event));
    SHOW(clEnqueueReadBufferRect(rig->queue, rig->buffer, CL_TRUE, NULL, NULL, NULL, 0, 0, 0, 0, bytes, 0, NULL,
                                 &event));
    SHOW(clEnqueueReadImage(rig->queue, NULL, CL_TRUE, NULL, NULL, 0, 0, bytes, 0, NULL, &event));
    SHOW(clEnqueueMigrateMemObjects(rig->queue, 3, NULL, 0, 0, NULL, &event));
    SHOW(clEnqueueUnmapMemObject(rig->queue, NULL, bytes, 0, NULL, &event));
    SHOW(!clEnqueueMapBuffer(rig->queue, NULL, CL_TRUE, CL_MAP_READ, 0, 8, 0, NULL, &event, NULL));
    SHOW(clEnqueueMarker(rig->queue, NULL));
    SHOW(clSetKernelArg(NULL, 0, 8, bytes));
    SHOW(clSetKernelArg(rig->kernel, 99, 8, bytes));
    SHOW(clWaitForEvents(0, NULL));
    SHOW(clFinish(NULL));
    SHOW(clGetEventProfilingInfo(NULL, CL_PROFILING_COMMAND_END, 8, bytes, NULL));
    SHOW(clGetCommandQueueInfo(rig->queue, CL_QUEUE_PROPERTIES, 1, bytes, NULL));
    SHOW(clSetEventCallback(NULL, CL_COMPLETE, NULL, NULL));
    SHOW(clReleaseMemObject(NULL) | clReleaseKernel(NULL) | clReleaseCommandQueue(NULL) | clReleaseContext(NULL) |
         clReleaseProgram(NULL));
    SHOW(!clCreateCommandQueue(NULL, rig->device, 0, &status));
    SHOW(!clCreateKernel(rig->program, "absent", NULL));
    SHOW(!clCreateProgramWithSource(rig->context, 0, NULL, NULL, NULL));
    printf("status %d, event %s\n", status, event == untouched ? "untouched" : "written");
}

/* The mock never changes errno, so any change is the profiler's. */
SCENARIO(keeps_errno)
{
    errno = 4321;
    for (int i = 0; i < 30000; i++) {
        CHECK(clReleaseMemObject(new_buffer(rig, 100)));
        launch(rig->queue, rig->kernel, 1);
    }
    CHECK(clFinish(rig->queue));
    EXPECT(errno == 4321);
}

static volatile sig_atomic_t caught;
static struct sigaction earlier;

static void chain(int number)
{
    caught++;
    if (earlier.sa_handler != SIG_DFL && earlier.sa_handler != SIG_IGN)
        earlier.sa_handler(number);
}

SCENARIO(handlers)
{
    CHECK(sigaction(SIGTERM, &(struct sigaction){.sa_handler = chain}, &earlier));
    printf("SIGTERM was %s\n", earlier.sa_handler == SIG_DFL ? "default" : "taken");
    printf("SIGHUP was %s\n", signal(SIGHUP, SIG_IGN) == SIG_DFL ? "default" : "taken");
    raise(SIGTERM);
    raise(SIGHUP);
    launch(rig->queue, rig->kernel, 3);
    CHECK(clFinish(rig->queue));
    printf("caught %d\n", caught);
}
