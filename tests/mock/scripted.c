/*
 * Queues whose commands take a scripted time on a simulated device, and end when the host's clock gets there.
 *
 * A launch takes its kernel's second argument, and a transfer 1 us and a nanosecond per 4 bytes. An idle device starts
 * a command 2 us after its enqueue. Kernels named "fails", "refused" and "crashes" do so. The environment may set:
 *
 *   MOCK_DRIFT_PPM, MOCK_EPOCH_NS                       the device's clock
 *   MOCK_TIMER                                          whether it offers clGetDeviceAndHostTimer
 *   MOCK_LATENCY_NS, MOCK_BUILD_NS, MOCK_ALLOCATION_NS, MOCK_ARGUMENT_NS  how slow things are
 *   MOCK_CHILDREN_NS                                    how long after its END a command is COMPLETE
 *   MOCK_SEMAPHORE_VERSION and the like                 the versions of extensions; see objects.c
 *   MOCK_FAULT                                          one of the names given to has_fault()
 */
#include "core/base/system_calls.h"
#include "tests/mock/driver.h"

#include <pthread.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct _cl_command_queue {
    struct queue_base base;
    int64_t free_ns;
};

struct _cl_event {
    struct object object;
    cl_context context;
    cl_command_queue queue;
    bool profiled;
    cl_int outcome;
    int64_t host_ns[4];
};

static pthread_mutex_t device_lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t origin_ns, epoch_ns, drift_ppm, latency_ns;
static bool waits_for_ever;

static int64_t now_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC_RAW);
}

static cl_ulong device_time(int64_t host_ns)
{
    return (cl_ulong)(epoch_ns + (host_ns - origin_ns) + (host_ns - origin_ns) * drift_ppm / 1000000);
}

static void wait_until(int64_t time_ns)
{
    for (int64_t left_ns; (left_ns = time_ns - now_ns()) > 0;)
        if (left_ns > 300 * MICROSECOND)
            sleep_ns(left_ns - 200 * MICROSECOND);
}

static cl_command_queue create_queue(cl_context context, cl_device_id device, cl_command_queue_properties flags,
                                     cl_int *error)
{
    cl_command_queue_properties refused = has_fault("refuses_profiling") ? CL_QUEUE_PROFILING_ENABLE : 0;
    return allocate_queue(sizeof(struct _cl_command_queue), context, flags, refused, error);
}

static cl_int release_queue(cl_command_queue queue)
{
    if (--queue->base.object.references == 0)
        free(queue);
    return CL_SUCCESS;
}

static cl_int set_queue_property(cl_command_queue queue, cl_command_queue_properties flags, cl_bool enable,
                                 cl_command_queue_properties *old)
{
    if (old)
        *old = queue->base.flags;
    queue->base.flags = enable ? queue->base.flags | flags : queue->base.flags & ~flags;
    return CL_SUCCESS;
}

static cl_int enqueue(cl_command_queue queue, int64_t duration_ns, bool blocking, cl_int outcome, WAITS)
{
    if (!wait_count != !wait_list)
        return CL_INVALID_EVENT_WAIT_LIST;
    cl_event made = event ? new_object(sizeof *made, NULL) : NULL;
    if (event && !made)
        return CL_OUT_OF_HOST_MEMORY;
    pthread_mutex_lock(&device_lock);
    int64_t queued_ns = now_ns(), submit_ns = queued_ns;
    for (cl_uint i = 0; i < wait_count; i++)
        submit_ns = max64(submit_ns, wait_list[i]->host_ns[3]);
    int64_t start_ns =
        max64(submit_ns + latency_ns, queue->base.flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE ? 0 : queue->free_ns);
    queue->free_ns = max64(queue->free_ns, start_ns + duration_ns);
    pthread_mutex_unlock(&device_lock);
    if (made) {
        *made = (struct _cl_event){{&dispatch, 1}, queue->base.context,
                                   queue,          queue->base.flags & CL_QUEUE_PROFILING_ENABLE,
                                   outcome,        {queued_ns, submit_ns, start_ns, start_ns + duration_ns}};
        queue->base.context->live_events++;
        retain_object(queue->base.context);
        retain_object(queue);
        *event = made;
    }
    if (blocking)
        wait_until(start_ns + duration_ns + latency_ns);
    return CL_SUCCESS;
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                     const size_t *global, const size_t *local, WAITS)
{
    cl_int refusal = check_launch(kernel, dimensions, global);
    return refusal ? refusal : enqueue(queue, (int64_t)kernel->duration_ns, false, outcome_of(kernel), PASS_WAITS);
}

static cl_int transfer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                       const void *host, WAITS)
{
    blocking = blocking && !has_fault("copies_aside");
    return enqueue(queue, transfer_duration_ns(size), blocking, CL_COMPLETE, PASS_WAITS);
}

static void *map(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags, size_t offset,
                 size_t size, WAITS, cl_int *error)
{
    cl_int status = enqueue(queue, MICROSECOND, blocking, CL_COMPLETE, PASS_WAITS);
    if (error)
        *error = status;
    return bytes_of(buffer) + offset;
}

static cl_int unmap(cl_command_queue queue, cl_mem buffer, void *pointer, WAITS)
{
    return enqueue(queue, MICROSECOND, false, CL_COMPLETE, PASS_WAITS);
}

static cl_int marker(cl_command_queue queue, WAITS)
{
    return enqueue(queue, 0, false, CL_COMPLETE, PASS_WAITS);
}

static cl_int old_marker(cl_command_queue queue, cl_event *event)
{
    return event ? marker(queue, 0, NULL, event) : CL_INVALID_VALUE;
}

static cl_int share_objects(cl_command_queue queue, cl_uint count, const cl_mem *objects, WAITS)
{
    return enqueue(queue, 3 * MICROSECOND, false, CL_COMPLETE, PASS_WAITS);
}

static cl_int migrate(cl_command_queue queue, cl_uint count, const cl_mem *objects, cl_mem_migration_flags flags, WAITS)
{
    return enqueue(queue, MICROSECOND, false, CL_COMPLETE, PASS_WAITS);
}

static cl_int flush(cl_command_queue queue)
{
    return CL_SUCCESS;
}

static cl_int finish(cl_command_queue queue)
{
    pthread_mutex_lock(&device_lock);
    int64_t free_ns = queue->free_ns;
    pthread_mutex_unlock(&device_lock);
    wait_until(free_ns + latency_ns);
    return CL_SUCCESS;
}

static cl_int wait_for_events(cl_uint count, const cl_event *events)
{
    while (waits_for_ever)
        pause();
    for (cl_uint i = 0; i < count; i++)
        wait_until(events[i]->host_ns[3] + latency_ns);
    return CL_SUCCESS;
}

static cl_int event_info(cl_event event, INFO_PARAMETERS)
{
    static _Atomic int hangs = -1, lag_ms;
    if (hangs < 0) {
        lag_ms = has_fault("late_status") ? 30 : 0;
        hangs = has_fault("hangs_other_threads");
    }
    while (hangs && own_thread_id() != getpid())
        pause();
    return name == CL_EVENT_COMMAND_EXECUTION_STATUS
               ? ANSWER(cl_int, now_ns() >= event->host_ns[3] + lag_ms * MILLISECOND ? event->outcome : CL_RUNNING)
           : name == CL_EVENT_COMMAND_QUEUE ? ANSWER(cl_command_queue, event->queue)
           : name == MOCK_TRUE_START        ? ANSWER(int64_t, event->host_ns[2])
                                            : CL_INVALID_VALUE;
}

static enum fault { NO_FAULT, ZERO, IDENTICAL, UNWRITTEN, BACKWARDS, NO_QUEUED, LATE_QUEUED, INSTANT } time_fault;

static cl_int event_times(cl_event event, INFO_PARAMETERS)
{
    cl_uint which = name - CL_PROFILING_COMMAND_QUEUED;
    if (!event->profiled || event->outcome != CL_COMPLETE || now_ns() < event->host_ns[3])
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    if (name == CL_PROFILING_COMMAND_COMPLETE)
        return ANSWER(cl_ulong, device_time(event->host_ns[3] + setting("CHILDREN_NS")));
    if (which > 3 || time_fault == UNWRITTEN)
        return which > 3 ? CL_INVALID_VALUE : CL_SUCCESS;
    cl_ulong time = device_time(event->host_ns[time_fault == BACKWARDS && which >= 2 ? 5 - which : which]);
    if (time_fault == LATE_QUEUED && which == 0)
        time += MILLISECOND;
    if (time_fault == INSTANT && which == 2)
        time = device_time(event->host_ns[3]);
    bool zero = time_fault == ZERO || (time_fault == NO_QUEUED && which < 2);
    return ANSWER(cl_ulong, zero ? 0 : time_fault == IDENTICAL ? 1000 * (cl_ulong)(which + 1) : time);
}

static cl_int release_event(cl_event event)
{
    if (--event->object.references == 0) {
        event->context->live_events--;
        dispatch.clReleaseContext(event->context);
        release_queue(event->queue);
        free(event);
    }
    return CL_SUCCESS;
}

static cl_int read_timers(cl_device_id device, cl_ulong *device_ns, cl_ulong *host_ns)
{
    *device_ns = device_time(now_ns());
    *host_ns = 12345; /* on a clock of the driver's own */
    return CL_SUCCESS;
}

static void *allocate_host(cl_context context, const cl_ulong *list, size_t size, cl_uint alignment, cl_int *error)
{
    if (error)
        *error = CL_SUCCESS;
    return malloc(size);
}

static void *allocate_device(cl_context context, cl_device_id device, const cl_ulong *list, size_t size,
                             cl_uint alignment, cl_int *error)
{
    return allocate_host(context, list, size, alignment, error);
}

static cl_int free_pointer(cl_context context, void *pointer)
{
    free(pointer);
    return CL_SUCCESS;
}

static cl_int set_pointer(cl_kernel kernel, cl_uint index, const void *pointer)
{
    return CL_SUCCESS;
}

/* Refuses a queue of another copy of this driver. */
static cl_int copy(cl_command_queue queue, cl_bool blocking, void *to, const void *from, size_t size, WAITS)
{
    return queue->base.object.dispatch == &dispatch ? transfer(queue, NULL, blocking, 0, size, to, PASS_WAITS)
                                                    : CL_INVALID_COMMAND_QUEUE;
}

static cl_int fill(cl_command_queue queue, void *to, const void *pattern, size_t pattern_size, size_t size, WAITS)
{
    return transfer(queue, NULL, false, 0, size, to, PASS_WAITS);
}

static void *allocate_unified(cl_context context, const cl_ulong *list, cl_uint type, size_t size, cl_int *error)
{
    if (size)
        return allocate_host(context, list, size, 0, error);
    if (error)
        *error = CL_INVALID_BUFFER_SIZE;
    return NULL;
}

static cl_int free_unified(cl_context context, const cl_ulong *list, cl_bitfield flags, void *pointer)
{
    return flags ? CL_INVALID_VALUE : free_pointer(context, pointer);
}

/* There are no semaphores. A wait lasts as many nanoseconds as its first payload says. */
static cl_int wait_for_semaphores(cl_command_queue queue, cl_uint count, void *const *semaphores,
                                  const cl_ulong *payloads, WAITS)
{
    return count ? enqueue(queue, (int64_t)payloads[0], false, CL_COMPLETE, PASS_WAITS) : CL_INVALID_VALUE;
}

static cl_int signal_semaphores(cl_command_queue queue, cl_uint count, void *const *semaphores,
                                const cl_ulong *payloads, WAITS)
{
    return marker(queue, PASS_WAITS);
}

void *find_extension(const char *name)
{
    static const struct {
        const char *name;
        void *function;
    } offered[] = {{"clHostMemAllocINTEL", allocate_host},
                   {"clDeviceMemAllocINTEL", allocate_device},
                   {"clSharedMemAllocINTEL", allocate_device},
                   {"clMemFreeINTEL", free_pointer},
                   {"clMemBlockingFreeINTEL", free_pointer},
                   {"clSetKernelArgMemPointerINTEL", set_pointer},
                   {"clEnqueueMemcpyINTEL", copy},
                   {"clEnqueueMemFillINTEL", fill},
                   {"clSVMAllocWithPropertiesKHR", allocate_unified},
                   {"clSVMFreeWithPropertiesKHR", free_unified},
                   {"clEnqueueWaitSemaphoresKHR", wait_for_semaphores},
                   {"clEnqueueSignalSemaphoresKHR", signal_semaphores},
                   {"clEnqueueAcquireExternalMemObjectsKHR", share_objects},
                   {"clEnqueueReleaseExternalMemObjectsKHR", share_objects},
                   {"clEnqueueCommandBufferKHR", flush},
                   {"clSomethingElseEXT", flush}};
    if (!strcmp(name, "clCreateCommandQueueWithPropertiesKHR"))
        return dispatch.clCreateCommandQueueWithProperties;
    for (size_t i = 0; i < LENGTH(offered); i++)
        if (!strcmp(name, offered[i].name))
            return offered[i].function;
    return NULL;
}

void add_queue_functions(cl_icd_dispatch *table)
{
    static const char *const faults[] = {"",          "zero",      "identical",   "unwritten",
                                         "backwards", "no_queued", "late_queued", "instant"};
    for (size_t i = 1; i < LENGTH(faults); i++)
        time_fault = has_fault(faults[i]) ? (enum fault)i : time_fault;
    waits_for_ever = has_fault("waits_for_ever");
    origin_ns = now_ns();
    epoch_ns = setting("EPOCH_NS") ? setting("EPOCH_NS") : 1000 * SECOND;
    drift_ppm = setting("DRIFT_PPM");
    latency_ns = setting("LATENCY_NS") ? setting("LATENCY_NS") : 2 * MICROSECOND;

    table->clCreateCommandQueue = create_queue;
    table->clReleaseCommandQueue = release_queue;
    table->clSetCommandQueueProperty = set_queue_property;
    table->clEnqueueNDRangeKernel = launch;
    table->clEnqueueReadBuffer = (void *)transfer;
    table->clEnqueueWriteBuffer = transfer;
    table->clEnqueueMapBuffer = map;
    table->clEnqueueUnmapMemObject = unmap;
    table->clEnqueueMigrateMemObjects = migrate;
    table->clEnqueueSVMMemcpy = copy;
    table->clEnqueueMarker = old_marker;
    table->clEnqueueMarkerWithWaitList = table->clEnqueueBarrierWithWaitList = marker;
    table->clEnqueueAcquireGLObjects = table->clEnqueueReleaseGLObjects = share_objects;
    table->clEnqueueAcquireEGLObjectsKHR = table->clEnqueueReleaseEGLObjectsKHR = share_objects;
    table->clFlush = flush;
    table->clFinish = finish;
    table->clWaitForEvents = wait_for_events;
    table->clGetEventInfo = event_info;
    table->clGetEventProfilingInfo = event_times;
    table->clRetainEvent = (void *)retain_object;
    table->clReleaseEvent = release_event;
    table->clGetDeviceAndHostTimer = read_timers;
}
