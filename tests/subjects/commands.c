/* Every kind of command and object, with sizes that tell them apart. */
#include "tests/subjects/subject.h"

static char host[1 << 16];
static const size_t origin[3] = {0};

SCENARIO(buffers)
{
    cl_command_queue queue = rig->queue;
    cl_mem other = new_buffer(rig, 8192);
    cl_int pattern = 7;
    CHECK(clEnqueueWriteBuffer(queue, rig->buffer, CL_FALSE, 0, 100, host, NO_EVENTS));
    CHECK(clEnqueueReadBuffer(queue, rig->buffer, CL_TRUE, 8, 200, host, NO_EVENTS));
    CHECK(clEnqueueCopyBuffer(queue, rig->buffer, other, 0, 0, 300, NO_EVENTS));
    CHECK(clEnqueueFillBuffer(queue, other, &pattern, sizeof pattern, 0, 400, NO_EVENTS));
    CHECK(clEnqueueWriteBufferRect(queue, other, CL_TRUE, origin, origin, (size_t[]){10, 5, 2}, 64, 640, 0, 0, host,
                                   NO_EVENTS));
    CHECK(clEnqueueReadBufferRect(queue, other, CL_TRUE, origin, origin, (size_t[]){10, 5, 3}, 64, 640, 0, 0, host,
                                  NO_EVENTS));
    CHECK(clEnqueueCopyBufferRect(queue, other, rig->buffer, origin, origin, (size_t[]){10, 5, 4}, 64, 640, 0, 0,
                                  NO_EVENTS));
    static const cl_map_flags flags[] = {CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION};
    for (size_t i = 0; i < LENGTH(flags); i++) {
        void *mapped = clEnqueueMapBuffer(queue, other, CL_TRUE, flags[i], 0, 1000 << i, NO_EVENTS, NULL);
        CHECK(clEnqueueUnmapMemObject(queue, other, mapped, NO_EVENTS));
    }
    CHECK(clFinish(queue));
    CHECK(clReleaseMemObject(other));
}

SCENARIO(migrations)
{
    cl_mem both[] = {rig->buffer, new_buffer(rig, 1000)};
    NEED(clEnqueueMigrateMemObjects(rig->queue, 2, both, 0, NO_EVENTS) == CL_SUCCESS);
    CHECK(clEnqueueMigrateMemObjects(rig->queue, 1, both, CL_MIGRATE_MEM_OBJECT_HOST, NO_EVENTS));
    CHECK(clFinish(rig->queue));
    CHECK(clReleaseMemObject(both[1]));
}

SCENARIO(images)
{
    NEED(DEVICE_INFO(cl_bool, rig, CL_DEVICE_IMAGE_SUPPORT));
    cl_command_queue queue = rig->queue;
    cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 32, 32};
    cl_mem a = CREATE(clCreateImage, rig->context, 0, &format, &shape, NULL);
    cl_mem b = CREATE(clCreateImage2D, rig->context, 0, &format, 32, 32, 0, NULL);
    size_t pitch;
    CHECK(clEnqueueWriteImage(queue, a, CL_TRUE, origin, (size_t[]){10, 1, 1}, 0, 0, host, NO_EVENTS));
    CHECK(clEnqueueReadImage(queue, a, CL_TRUE, origin, (size_t[]){10, 2, 1}, 0, 0, host, NO_EVENTS));
    CHECK(clEnqueueCopyImage(queue, a, b, origin, origin, (size_t[]){10, 3, 1}, NO_EVENTS));
    CHECK(clEnqueueCopyImageToBuffer(queue, a, rig->buffer, origin, (size_t[]){10, 4, 1}, 0, NO_EVENTS));
    CHECK(clEnqueueCopyBufferToImage(queue, rig->buffer, a, 0, origin, (size_t[]){10, 5, 1}, NO_EVENTS));
    CHECK(clEnqueueFillImage(queue, a, host, origin, (size_t[]){10, 6, 1}, NO_EVENTS));
    void *mapped = clEnqueueMapImage(queue, a, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, origin, (size_t[]){10, 7, 1},
                                     &pitch, NULL, NO_EVENTS, NULL);
    CHECK(clEnqueueUnmapMemObject(queue, a, mapped, NO_EVENTS));
    CHECK(clFinish(queue));
    CHECK(clReleaseMemObject(a));
    CHECK(clReleaseMemObject(b));
}

SCENARIO(svm)
{
    NEED(DEVICE_INFO(cl_bitfield, rig, CL_DEVICE_SVM_CAPABILITIES));
    cl_command_queue queue = rig->queue;
    char *a = clSVMAlloc(rig->context, CL_MEM_READ_WRITE, 10000, 0),
         *b = clSVMAlloc(rig->context, CL_MEM_READ_WRITE, 20000, 0);
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, a + 16, host, 100, NO_EVENTS));
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, host, a + 16, 200, NO_EVENTS));
    CHECK(clEnqueueSVMMemcpy(queue, CL_FALSE, b, a, 300, NO_EVENTS));
    CHECK(clEnqueueSVMMemFill(queue, b, host, 4, 400, NO_EVENTS));
    CHECK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, a, 500, NO_EVENTS));
    CHECK(clEnqueueSVMUnmap(queue, a, NO_EVENTS));
    CHECK(clSetKernelArgSVMPointer(rig->kernel, 0, b + 128));
    launch(queue, rig->kernel, 1);
    CHECK(clEnqueueSVMFree(queue, 1, (void *[]){a}, NULL, NULL, NO_EVENTS));
    CHECK(clFinish(queue));
    clSVMFree(rig->context, b);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

SCENARIO(markers)
{
    cl_event event;
    CHECK(clEnqueueTask(rig->queue, rig->kernel, NO_EVENTS));
    CHECK(clEnqueueMarkerWithWaitList(rig->queue, NO_EVENTS));
    CHECK(clEnqueueBarrierWithWaitList(rig->queue, NO_EVENTS));
    CHECK(clEnqueueMarker(rig->queue, &event));
    CHECK(clEnqueueBarrier(rig->queue));
    CHECK(clFinish(rig->queue));
    CHECK(clReleaseEvent(event));
}

SCENARIO(native)
{
    NEED(DEVICE_INFO(cl_bitfield, rig, CL_DEVICE_EXECUTION_CAPABILITIES) & CL_EXEC_NATIVE_KERNEL);
    CHECK(clEnqueueNativeKernel(rig->queue, do_nothing, host, 8, 0, NULL, NULL, NO_EVENTS));
    CHECK(clFinish(rig->queue));
}

/* With the rig's buffer: 4 allocations, a peak of 4096 + 100000 + 30000, and 500 bytes live at the end. */
SCENARIO(allocations)
{
    cl_mem parent = new_buffer(rig, 100000);
    cl_mem part = CREATE(clCreateSubBuffer, parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 1024});
    CHECK(clRetainMemObject(parent));
    CHECK(clReleaseMemObject(parent));
    CHECK(clReleaseMemObject(parent));
    cl_mem second = new_buffer(rig, 30000);
    CHECK(clReleaseMemObject(part));
    CHECK(clReleaseMemObject(second));
    static cl_mem kept;
    kept = new_buffer(rig, 500);
    EXPECT(kept && !clCreateBuffer(rig->context, 0, 0, NULL, NULL));
}

/* On the mock, which takes any arguments. */
SCENARIO(arguments)
{
    cl_mem big = new_buffer(rig, 60000), none = NULL;
    CHECK(clSetKernelArg(rig->kernel, 2, sizeof(cl_mem), &big));
    CHECK(clSetKernelArg(rig->kernel, 3, sizeof(cl_mem), &big));
    CHECK(clSetKernelArg(rig->kernel, 4, 2000, NULL));
    launch(rig->queue, rig->kernel, 1);
    CHECK(clSetKernelArg(rig->kernel, 2, sizeof(cl_mem), &none));
    launch(rig->queue, rig->kernel, 1);
    CHECK(clSetKernelArg(rig->kernel, 3, sizeof(cl_mem), NULL));
    launch(rig->queue, rig->kernel, 2);
    CHECK(clFinish(rig->queue));
    CHECK(clReleaseMemObject(big));
}

static void launch_from(struct rig *rig, cl_program program, const char *name, long count)
{
    cl_kernel kernel = new_kernel(rig, program, name, 1000);
    CHECK(clReleaseProgram(program));
    launch(rig->queue, kernel, count);
    CHECK(clReleaseKernel(kernel));
    CHECK(clFinish(rig->queue));
}

SCENARIO(binary)
{
    size_t size = 0;
    CHECK(clGetProgramInfo(rig->program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *binary = malloc(size);
    CHECK(clGetProgramInfo(rig->program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    cl_program program =
        CREATE(clCreateProgramWithBinary, rig->context, 1, &rig->device, &size, (const unsigned char **)&binary, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    free(binary);
    launch_from(rig, program, "other", 2);
}

SCENARIO(linked)
{
    for (int salt = 2; salt <= 3; salt++) {
        cl_program part = CREATE(clCreateProgramWithSource, rig->context, 1, (const char **)&kernel_source, NULL);
        CHECK(clCompileProgram(part, 0, NULL, salt == 2 ? "-DSALT=2" : "-DSALT=3", 0, NULL, NULL, NULL, NULL));
        launch_from(rig, CREATE(clLinkProgram, rig->context, 0, NULL, NULL, 1, &part, NULL, NULL), "third", salt);
        CHECK(clReleaseProgram(part));
    }
}

SCENARIO(il)
{
    for (int module = 1; module <= 2; module++) {
        cl_program program = CREATE(clCreateProgramWithIL, rig->context, &module, sizeof module);
        CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
        launch_from(rig, program, "_ZTSN4demo6VecAddIfEE", module);
    }
}

SCENARIO(clones)
{
    cl_kernel clone = clCloneKernel(rig->kernel, NULL), all[3];
    NEED(clone);
    launch(rig->queue, clone, 2);
    CHECK(clFinish(rig->queue));
    CHECK(clReleaseKernel(clone));
    CHECK(clCreateKernelsInProgram(rig->program, LENGTH(all), all, NULL));
    for (size_t i = 0; i < LENGTH(all); i++) {
        CHECK(clSetKernelArg(all[i], 0, sizeof(cl_mem), &rig->buffer));
        CHECK(clSetKernelArg(all[i], 1, sizeof(cl_ulong), &(cl_ulong){1000}));
        launch(rig->queue, all[i], 1);
        CHECK(clFinish(rig->queue));
        CHECK(clReleaseKernel(all[i]));
    }
}

static void launch_on(cl_device_id device, long count)
{
    struct rig own = {.device = device, .context = CREATE(clCreateContext, NULL, 1, &device, NULL, NULL)};
    own.queue = new_queue(&own, 0);
    own.buffer = new_buffer(&own, BUFFER_BYTES * (size_t)count);
    own.program = new_program(&own, "");
    own.kernel = new_kernel(&own, own.program, "work", 1000);
    launch(own.queue, own.kernel, count);
    CHECK(clFinish(own.queue));
    rig_close(&own);
}

SCENARIO(sub_devices)
{
    cl_device_id parts[256];
    cl_uint count = 0;
    cl_device_partition_property equally[] = {CL_DEVICE_PARTITION_EQUALLY, 1, 0};
    NEED(DEVICE_INFO(cl_uint, rig, CL_DEVICE_PARTITION_MAX_SUB_DEVICES) > 1);
    NEED(clCreateSubDevices(rig->device, equally, LENGTH(parts), parts, &count) == CL_SUCCESS && count > 1);
    launch_on(parts[0], 1);
    launch_on(parts[1], 2);
}

/* Launches once on the first platform, twice on the second, and so on. */
BARE_SCENARIO(platforms)
{
    cl_platform_id platforms[8];
    cl_uint count;
    CHECK(clGetPlatformIDs(LENGTH(platforms), platforms, &count));
    for (cl_uint i = 0; i < count; i++) {
        CHECK(clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &rig->device, NULL));
        launch_on(rig->device, (long)i + 1);
    }
}

SCENARIO(sharing)
{
    CHECK(clEnqueueAcquireGLObjects(rig->queue, 1, &rig->buffer, NO_EVENTS));
    CHECK(clEnqueueReleaseGLObjects(rig->queue, 1, &rig->buffer, NO_EVENTS));
    /* The Khronos loader does not export these. */
    for (int i = 0; i < 2; i++) {
        const char *name = i ? "clEnqueueReleaseEGLObjectsKHR" : "clEnqueueAcquireEGLObjectsKHR";
        __typeof__(&clEnqueueAcquireGLObjects) share = clGetExtensionFunctionAddressForPlatform(rig->platform, name);
        CHECK(share(rig->queue, 1, &rig->buffer, NO_EVENTS));
    }
    CHECK(clFinish(rig->queue));
}
