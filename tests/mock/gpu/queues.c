/* The OpenCL functions on queues, and the commands that the simulated GPU takes. No data is moved. Any thread. */
#include "tests/mock/gpu/clocks.h"
#include "tests/mock/gpu/events.h"
#include "tests/mock/gpu/report.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { PIXEL_BYTES = 4 };

static bool profiles_all;

static cl_command_queue create_queue(cl_context context, cl_device_id device, cl_command_queue_properties flags,
                                     cl_int *error)
{
    cl_command_queue_properties out_of_order = flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    cl_command_queue_properties refused = personality->out_of_order == OUT_OF_ORDER_REFUSED ? out_of_order : 0;
    cl_command_queue queue = allocate_queue(sizeof *queue, context, flags, refused, error);
    if (queue) {
        queue->in_order = !out_of_order || personality->out_of_order == OUT_OF_ORDER_IGNORED;
        TAILQ_INIT(&queue->held);
        TAILQ_INIT(&queue->batch.events);
    }
    return queue;
}

/* Within LOCK_GPU. */
static cl_int enqueue_locked(cl_command_queue queue, struct command command, bool blocking, WAITS)
{
    if (!wait_count != !wait_list)
        return CL_INVALID_EVENT_WAIT_LIST;
    cl_event made = new_event(queue->base.context, queue, command);
    made->profiled = profiles_all || queue->base.flags & CL_QUEUE_PROFILING_ENABLE;
    enqueue_event(made, wait_count, wait_list);
    counts.markers += command.name && (command.work == WORK_MARKER || command.work == WORK_BARRIER);
    cl_int result = blocking ? wait_for_all(1, &made) : CL_SUCCESS;
    if (event && result == CL_SUCCESS)
        *event = hand_out(made);
    drop_event(made);
    return result;
}

static cl_int enqueue(cl_command_queue queue, struct command command, bool blocking, WAITS)
{
    LOCK_GPU;
    return enqueue_locked(queue, command, blocking, PASS_WAITS);
}

static cl_int finish_locked(cl_command_queue queue)
{
    return enqueue_locked(queue, (struct command){CL_COMMAND_MARKER, WORK_MARKER}, true, 0, NULL, NULL);
}

static cl_int finish(cl_command_queue queue)
{
    LOCK_GPU;
    return finish_locked(queue);
}

static cl_int flush(cl_command_queue queue)
{
    LOCK_GPU;
    counts.flushes++;
    submit_queue(queue);
    if (personality->completion == COMPLETES_WITH_MARKER)
        add_hidden_marker(queue);
    return CL_SUCCESS;
}

/* Every release flushes, as OpenCL requires. */
static cl_int release_queue(cl_command_queue queue)
{
    LOCK_GPU;
    queue->uses++;
    flush_implicitly(queue);
    if (--queue->base.object.references == 0 && personality->last_release_finishes_queue)
        finish_locked(queue);
    drop_queue(queue);
    return CL_SUCCESS;
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                     const size_t *global, const size_t *local, WAITS)
{
    cl_int refusal = check_launch(kernel, dimensions, global);
    if (refusal != CL_SUCCESS)
        return refusal;
    int64_t duration_ns = (int64_t)kernel->duration_ns + personality->kernel_overhead_ns;
    return enqueue(
        queue, (struct command){CL_COMMAND_NDRANGE_KERNEL, WORK_KERNEL, duration_ns, kernel->name, outcome_of(kernel)},
        false, PASS_WAITS);
}

static struct command transfer(cl_command_type type, enum work work, size_t size, const char *name)
{
    return (struct command){type, work, transfer_duration_ns(size), name};
}

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size, void *to,
                          WAITS)
{
    return enqueue(queue, transfer(CL_COMMAND_READ_BUFFER, WORK_DOWNLOAD, size, "(read)"), blocking, PASS_WAITS);
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                           const void *from, WAITS)
{
    return enqueue(queue, transfer(CL_COMMAND_WRITE_BUFFER, WORK_UPLOAD, size, "(write)"), blocking, PASS_WAITS);
}

static cl_int copy_buffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset,
                          size_t size, WAITS)
{
    return enqueue(queue, transfer(CL_COMMAND_COPY_BUFFER, WORK_UPLOAD, size, "(copy)"), false, PASS_WAITS);
}

static cl_int fill_buffer(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size,
                          size_t offset, size_t size, WAITS)
{
    return enqueue(queue, transfer(CL_COMMAND_FILL_BUFFER, WORK_UPLOAD, size, "(fill)"), false, PASS_WAITS);
}

static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags, size_t offset,
                        size_t size, WAITS, cl_int *error)
{
    cl_int status = enqueue(queue, transfer(CL_COMMAND_MAP_BUFFER, WORK_DOWNLOAD, 0, "(map)"), blocking, PASS_WAITS);
    if (error)
        *error = status;
    return status == CL_SUCCESS ? bytes_of(buffer) + offset : NULL;
}

static cl_int unmap(cl_command_queue queue, cl_mem buffer, void *pointer, WAITS)
{
    return enqueue(queue, transfer(CL_COMMAND_UNMAP_MEM_OBJECT, WORK_UPLOAD, 0, "(unmap)"), false, PASS_WAITS);
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                           const cl_image_desc *shape, void *host, cl_int *error)
{
    return dispatch.clCreateBuffer(context, flags, PIXEL_BYTES * shape->image_width * shape->image_height, host, error);
}

static cl_int image_info(cl_mem image, INFO_PARAMETERS)
{
    return name == CL_IMAGE_ELEMENT_SIZE ? ANSWER(size_t, PIXEL_BYTES) : CL_INVALID_VALUE;
}

static cl_int read_image(cl_command_queue queue, cl_mem image, cl_bool blocking, const size_t *origin,
                         const size_t *region, size_t row_pitch, size_t slice_pitch, void *to, WAITS)
{
    size_t size = PIXEL_BYTES * region[0] * region[1] * region[2];
    return enqueue(queue, transfer(CL_COMMAND_READ_IMAGE, WORK_DOWNLOAD, size, "(read image)"), blocking, PASS_WAITS);
}

static cl_int write_image(cl_command_queue queue, cl_mem image, cl_bool blocking, const size_t *origin,
                          const size_t *region, size_t row_pitch, size_t slice_pitch, const void *from, WAITS)
{
    size_t size = PIXEL_BYTES * region[0] * region[1] * region[2];
    return enqueue(queue, transfer(CL_COMMAND_WRITE_IMAGE, WORK_UPLOAD, size, "(write image)"), blocking, PASS_WAITS);
}

static void *allocate_shared(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment)
{
    return malloc(size);
}

static void free_shared(cl_context context, void *pointer)
{
    free(pointer);
}

static cl_int map_shared(cl_command_queue queue, cl_bool blocking, cl_map_flags flags, void *pointer, size_t size,
                         WAITS)
{
    return enqueue(queue, transfer(CL_COMMAND_SVM_MAP, WORK_NONE, 0, "(map shared)"), blocking, PASS_WAITS);
}

static cl_int unmap_shared(cl_command_queue queue, void *pointer, WAITS)
{
    return enqueue(queue, transfer(CL_COMMAND_SVM_UNMAP, WORK_NONE, 0, "(unmap shared)"), false, PASS_WAITS);
}

static cl_int migrate(cl_command_queue queue, cl_uint count, const cl_mem *objects, cl_mem_migration_flags flags, WAITS)
{
    return enqueue(queue, transfer(CL_COMMAND_MIGRATE_MEM_OBJECTS, WORK_NONE, 0, "(migrate)"), false, PASS_WAITS);
}

static cl_int marker(cl_command_queue queue, WAITS)
{
    return enqueue(queue, (struct command){CL_COMMAND_MARKER, WORK_MARKER, 0, "(marker)"}, false, PASS_WAITS);
}

static cl_int barrier(cl_command_queue queue, WAITS)
{
    return enqueue(queue, (struct command){CL_COMMAND_BARRIER, WORK_BARRIER, 0, "(barrier)"}, false, PASS_WAITS);
}

static cl_int old_marker(cl_command_queue queue, cl_event *event)
{
    return event ? marker(queue, 0, NULL, event) : CL_INVALID_VALUE;
}

static cl_int old_barrier(cl_command_queue queue)
{
    return barrier(queue, 0, NULL, NULL);
}

void *find_extension(const char *name)
{
    return NULL;
}

void add_queue_functions(cl_icd_dispatch *table)
{
    choose_personality();
    profiles_all = setting("PROFILE_ALL");
    add_identity_functions(table);
    add_timer_functions(table);
    add_event_functions(table);

    table->clCreateCommandQueue = create_queue;
    table->clReleaseCommandQueue = release_queue;
    table->clFlush = flush;
    table->clFinish = finish;
    table->clEnqueueNDRangeKernel = launch;
    table->clEnqueueReadBuffer = read_buffer;
    table->clEnqueueWriteBuffer = write_buffer;
    table->clEnqueueCopyBuffer = copy_buffer;
    table->clEnqueueFillBuffer = fill_buffer;
    table->clEnqueueMapBuffer = map_buffer;
    table->clEnqueueUnmapMemObject = unmap;
    table->clCreateImage = create_image;
    table->clGetImageInfo = image_info;
    table->clEnqueueReadImage = read_image;
    table->clEnqueueWriteImage = write_image;
    table->clSVMAlloc = allocate_shared;
    table->clSVMFree = free_shared;
    table->clEnqueueSVMMap = map_shared;
    table->clEnqueueSVMUnmap = unmap_shared;
    table->clEnqueueMigrateMemObjects = migrate;
    table->clEnqueueMarkerWithWaitList = marker;
    table->clEnqueueBarrierWithWaitList = barrier;
    table->clEnqueueMarker = old_marker;
    table->clEnqueueBarrier = old_barrier;
}
