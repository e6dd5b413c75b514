/* The wrappers for cl_intel_unified_shared_memory, and for its successor cl_khr_unified_svm. */
#include "preload/commands/transfer.h"
#include "preload/objects/kernels.h"
#include "preload/os/preserve.h"
#include "preload/record/arguments.h"
#include "preload/wrappers/wrappers.h"

static void *allocated(struct call *call, void *pointer, const cl_int *error, size_t size, cl_context context,
                       cl_device_id device)
{
    call_end(call, *error);
    region_allocated(pointer, size, context, device, call->api == API_clHostMemAllocINTEL, call->site);
    return pointer;
}

void *on_clHostMemAllocINTEL(const union extensions *driver, cl_context context, const cl_ulong *list, size_t size,
                             cl_uint alignment, cl_int *error)
{
    ERROR_OUTPUT(error);
    struct call call = notable_call_begin(API_clHostMemAllocINTEL);
    return allocated(&call, driver->clHostMemAllocINTEL(context, list, size, alignment, error), error, size, context,
                     NULL);
}

#define DEVICE_ALLOCATOR(name)                                                                                         \
    void *on_##name(const union extensions *driver, cl_context context, cl_device_id device, const cl_ulong *list,     \
                    size_t size, cl_uint alignment, cl_int *error)                                                     \
    {                                                                                                                  \
        ERROR_OUTPUT(error);                                                                                           \
        struct call call = notable_call_begin(API_##name);                                                             \
        void *pointer = driver->name(context, device, list, size, alignment, error);                                   \
        return allocated(&call, pointer, error, size, context, device);                                                \
    }
DEVICE_ALLOCATOR(clDeviceMemAllocINTEL)
DEVICE_ALLOCATOR(clSharedMemAllocINTEL)

cl_int on_clMemFreeINTEL(const union extensions *driver, cl_context context, void *pointer)
{
    region_freed(pointer);
    struct call call = call_begin(API_clMemFreeINTEL);
    return call_end(&call, driver->clMemFreeINTEL(context, pointer));
}

/* It waits for every command that uses the memory. */
cl_int on_clMemBlockingFreeINTEL(const union extensions *driver, cl_context context, void *pointer)
{
    region_freed(pointer);
    struct call call = notable_call_begin(API_clMemBlockingFreeINTEL);
    cl_int status = call_end(&call, driver->clMemBlockingFreeINTEL(context, pointer));
    poll_for_context(context);
    return status;
}

cl_int on_clSetKernelArgMemPointerINTEL(const union extensions *driver, cl_kernel kernel, cl_uint index,
                                        const void *pointer)
{
    struct call call = argument_call_begin(API_clSetKernelArgMemPointerINTEL);
    cl_int status = argument_call_end(&call, driver->clSetKernelArgMemPointerINTEL(kernel, index, pointer));
    if (status == CL_SUCCESS)
        kernel_bind_pointer(kernel, index, pointer);
    return status;
}

cl_int on_clEnqueueMemcpyINTEL(const union extensions *driver, cl_command_queue queue, cl_bool blocking, void *to,
                               const void *from, size_t size, cl_uint wait_count, const cl_event *wait_list,
                               cl_event *event)
{
    struct enqueue command;
    command_begin(&command, API_clEnqueueMemcpyINTEL, KIND_TRANSFER, queue, blocking, wait_count, wait_list, event);
    cl_int status = driver->clEnqueueMemcpyINTEL(queue, blocking, to, from, size, wait_count, wait_list, command.event);
    return copy_end(&command, status, to, from, size);
}

cl_int on_clEnqueueMemFillINTEL(const union extensions *driver, cl_command_queue queue, void *to, const void *pattern,
                                size_t pattern_size, size_t size, cl_uint wait_count, const cl_event *wait_list,
                                cl_event *event)
{
    struct enqueue command;
    command_begin(&command, API_clEnqueueMemFillINTEL, KIND_TRANSFER, queue, false, wait_count, wait_list, event);
    cl_int status =
        driver->clEnqueueMemFillINTEL(queue, to, pattern, pattern_size, size, wait_count, wait_list, command.event);
    return transfer_end(&command, status, NO_DIRECTION, size);
}

cl_int on_clEnqueueMemsetINTEL(const union extensions *driver, cl_command_queue queue, void *to, cl_int value,
                               size_t size, cl_uint wait_count, const cl_event *wait_list, cl_event *event)
{
    struct enqueue command;
    command_begin(&command, API_clEnqueueMemsetINTEL, KIND_TRANSFER, queue, false, wait_count, wait_list, event);
    cl_int status = driver->clEnqueueMemsetINTEL(queue, to, value, size, wait_count, wait_list, command.event);
    return transfer_end(&command, status, NO_DIRECTION, size);
}

cl_int on_clEnqueueMigrateMemINTEL(const union extensions *driver, cl_command_queue queue, const void *pointer,
                                   size_t size, cl_mem_migration_flags flags, cl_uint wait_count,
                                   const cl_event *wait_list, cl_event *event)
{
    struct enqueue command;
    command_begin(&command, API_clEnqueueMigrateMemINTEL, KIND_TRANSFER, queue, false, wait_count, wait_list, event);
    cl_int status = driver->clEnqueueMigrateMemINTEL(queue, pointer, size, flags, wait_count, wait_list, command.event);
    return transfer_end(&command, status, migration_direction(flags), size);
}

cl_int on_clEnqueueMemAdviseINTEL(const union extensions *driver, cl_command_queue queue, const void *pointer,
                                  size_t size, cl_uint advice, cl_uint wait_count, const cl_event *wait_list,
                                  cl_event *event)
{
    struct enqueue command;
    command_begin(&command, API_clEnqueueMemAdviseINTEL, KIND_OTHER, queue, false, wait_count, wait_list, event);
    return command_end(
        &command, driver->clEnqueueMemAdviseINTEL(queue, pointer, size, advice, wait_count, wait_list, command.event));
}

/* The memory of cl_khr_unified_svm is copied, mapped and passed to kernels by the core SVM functions. */

/* These are missing from older headers. */
enum { PLATFORM_SVM_TYPE_CAPABILITIES = 0x0909, ALLOC_ASSOCIATED_DEVICE = 0x2078 };
enum { SYSTEM_ALLOCATED = 1 << 1, HOST_OWNED = 1 << 5 };

enum { MAX_CONTEXT_DEVICES = 64, MAX_SVM_TYPES = 64 };

/* NULL if the properties name none. */
static cl_device_id associated_device(const cl_ulong *list)
{
    for (; list && *list; list += 2)
        if (*list == ALLOC_ASSOCIATED_DEVICE)
            return (cl_device_id)(uintptr_t)list[1];
    return NULL;
}

/* A type is an index into a list that the platform has. */
static bool is_host_type(cl_context context, cl_uint type)
{
    KEEP_ERRNO;
    cl_device_id devices[MAX_CONTEXT_DEVICES];
    cl_platform_id platform = NULL;
    cl_bitfield capabilities[MAX_SVM_TYPES] = {0};
    return type < MAX_SVM_TYPES && QUERY(clGetContextInfo, devices, context, CL_CONTEXT_DEVICES) &&
           QUERY(clGetDeviceInfo, platform, devices[0], CL_DEVICE_PLATFORM) &&
           QUERY(clGetPlatformInfo, capabilities, platform, PLATFORM_SVM_TYPE_CAPABILITIES) &&
           capabilities[type] & (SYSTEM_ALLOCATED | HOST_OWNED);
}

void *on_clSVMAllocWithPropertiesKHR(const union extensions *driver, cl_context context, const cl_ulong *list,
                                     cl_uint type, size_t size, cl_int *error)
{
    ERROR_OUTPUT(error);
    struct call call = notable_call_begin(API_clSVMAllocWithPropertiesKHR);
    void *pointer = driver->clSVMAllocWithPropertiesKHR(context, list, type, size, error);
    call_end(&call, *error);
    if (!pointer)
        return NULL;
    /* The host's memory belongs to no one device, whichever the properties name. */
    bool on_host = is_host_type(context, type);
    region_allocated(pointer, size, context, on_host ? NULL : associated_device(list), on_host, call.site);
    return pointer;
}

cl_int on_clSVMFreeWithPropertiesKHR(const union extensions *driver, cl_context context, const cl_ulong *list,
                                     cl_bitfield flags, void *pointer)
{
    /*
     * The memory is forgotten first, since another thread may be given its address as soon as it is free. But this
     * version defines no flags and no properties, so with any the driver may refuse, and the memory then stays.
     */
    bool may_be_refused = flags || (list && *list);
    if (!may_be_refused)
        region_freed(pointer);
    struct call call = call_begin(API_clSVMFreeWithPropertiesKHR);
    cl_int status = call_end(&call, driver->clSVMFreeWithPropertiesKHR(context, list, flags, pointer));
    if (may_be_refused && status == CL_SUCCESS)
        region_freed(pointer);
    return status;
}
