#include "tests/mock/driver.h"

#include <signal.h>
#include <stdio.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct _cl_platform_id {
    struct object object;
};
struct _cl_device_id {
    struct object object;
};

/* The headers may be older than OpenCL 3.1, whose one new function follows those of 3.0 in the table. */
enum { SLOT_OF_3_1 = offsetof(cl_icd_dispatch, clSetContextDestructorCallback) / sizeof(void *) + 1 };
static union {
    cl_icd_dispatch named;
    void *slots[SLOT_OF_3_1 + 1];
} whole_table;
extern cl_icd_dispatch dispatch __attribute__((alias("whole_table")));

static struct _cl_platform_id the_platform = {{&dispatch}};
struct _cl_device_id the_device = {{&dispatch}};

static long allocation_ns, argument_ns;

long setting(const char *name)
{
    char variable[64];
    snprintf(variable, sizeof variable, "MOCK_%s", name);
    const char *value = getenv(variable);
    return value ? strtol(value, NULL, 0) : 0;
}

bool has_fault(const char *fault)
{
    const char *value = getenv("MOCK_FAULT");
    return value && !strcmp(value, fault);
}

void *new_object(size_t size, cl_int *error)
{
    struct object *object = calloc(1, size);
    if (object)
        *object = (struct object){&dispatch, 1};
    if (error)
        *error = object ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
    return object;
}

cl_int retain_object(void *object)
{
    ((struct object *)object)->references++;
    return CL_SUCCESS;
}

static cl_int release_object(void *object)
{
    if (--((struct object *)object)->references == 0)
        free(object);
    return CL_SUCCESS;
}

static cl_int get_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    if (platforms && room)
        *platforms = &the_platform;
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id platform, INFO_PARAMETERS)
{
    /* The types of cl_khr_unified_svm: owned by the device, by the host, and by neither, and the system's own. */
    enum { SVM_TYPE_CAPABILITIES = 0x0909 };
    static const cl_bitfield svm_types[] = {0x605, 0x6f9, 0x6c1, 0x7db};
    if (name == SVM_TYPE_CAPABILITIES)
        return answer_query(svm_types, sizeof svm_types, room, value, size);
    if (name == CL_PLATFORM_HOST_TIMER_RESOLUTION)
        return ANSWER(cl_ulong, setting("TIMER"));
    const char *text = name == CL_PLATFORM_VERSION      ? "OpenCL 3.0 mock"
                       : name == CL_PLATFORM_EXTENSIONS ? "cl_khr_icd"
                                                        : "Mock";
    return name <= CL_PLATFORM_EXTENSIONS || name == CL_PLATFORM_ICD_SUFFIX_KHR ? ANSWER_TEXT(text) : CL_INVALID_VALUE;
}

static cl_int get_devices(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *devices,
                          cl_uint *count)
{
    bool found = type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT);
    if (devices && room && found)
        *devices = &the_device;
    if (count)
        *count = found;
    return found ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

static cl_int device_info(cl_device_id device, INFO_PARAMETERS)
{
    static const cl_uint pci[] = {0, 0x3b, 0, 0};
    const cl_name_version extensions[] = {{(cl_version)setting("COMMAND_BUFFER_VERSION"), "cl_khr_command_buffer"},
                                          {(cl_version)setting("SEMAPHORE_VERSION"), "cl_khr_semaphore"},
                                          {(cl_version)setting("EXTERNAL_MEMORY_VERSION"), "cl_khr_external_memory"},
                                          {(cl_version)setting("UNIFIED_SVM_VERSION"), "cl_khr_unified_svm"}};
    switch (name) {
    case CL_DEVICE_NAME:
        return ANSWER_TEXT(setting("OTHER_DEVICE") ? "Another mock GPU" : "Mock GPU");
    case CL_DEVICE_VERSION:
    case CL_DRIVER_VERSION:
        return ANSWER_TEXT("OpenCL 3.0 mock");
    case CL_DEVICE_VENDOR:
    case CL_DEVICE_EXTENSIONS:
        return ANSWER_TEXT("");
    case CL_DEVICE_TYPE:
        return ANSWER(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_PLATFORM:
        return ANSWER(cl_platform_id, &the_platform);
    case CL_DEVICE_PARENT_DEVICE:
        return ANSWER(cl_device_id, NULL);
    case CL_DEVICE_VENDOR_ID:
        return ANSWER(cl_uint, setting("VENDOR"));
    case CL_DEVICE_MAX_COMPUTE_UNITS:
        return ANSWER(cl_uint, 8);
    case CL_DEVICE_PROFILING_TIMER_RESOLUTION:
        return ANSWER(size_t, 1);
    case CL_DEVICE_PCI_BUS_INFO_KHR:
        return setting("VENDOR") ? answer_query(pci, sizeof pci, room, value, size) : CL_INVALID_VALUE;
    case CL_DEVICE_EXTENSIONS_WITH_VERSION:
        return answer_query(extensions, sizeof extensions, room, value, size);
    default:
        return CL_INVALID_VALUE;
    }
}

static cl_int keep_device(cl_device_id device)
{
    return CL_SUCCESS;
}

static cl_context create_context(const cl_context_properties *list, cl_uint count, const cl_device_id *devices,
                                 context_error_fn notify, void *data, cl_int *error)
{
    return new_object(sizeof(struct _cl_context), error);
}

static cl_int context_info(cl_context context, INFO_PARAMETERS)
{
    return name == CL_CONTEXT_DEVICES           ? ANSWER(cl_device_id, &the_device)
           : name == CL_CONTEXT_NUM_DEVICES     ? ANSWER(cl_uint, 1)
           : name == CL_CONTEXT_REFERENCE_COUNT ? ANSWER(cl_uint, context->object.references)
           : name == MOCK_LIVE_EVENTS           ? ANSWER(cl_int, context->live_events)
                                                : CL_INVALID_VALUE;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *error)
{
    if (allocation_ns)
        sleep_ns(allocation_ns);
    cl_mem buffer = new_object(sizeof *buffer, error);
    if (buffer) {
        buffer->context = context;
        buffer->size = size;
        buffer->flags = flags;
    }
    return buffer;
}

char *bytes_of(cl_mem buffer)
{
    if (!buffer->bytes)
        buffer->bytes = calloc(1, buffer->size);
    return buffer->bytes;
}

int64_t transfer_duration_ns(size_t size)
{
    return MICROSECOND + (int64_t)size / 4;
}

static cl_int release_buffer(cl_mem buffer)
{
    if (buffer->object.references == 1)
        free(buffer->bytes);
    return release_object(buffer);
}

static cl_int buffer_info(cl_mem buffer, INFO_PARAMETERS)
{
    return name == CL_MEM_SIZE                   ? ANSWER(size_t, buffer->size)
           : name == CL_MEM_CONTEXT              ? ANSWER(cl_context, buffer->context)
           : name == CL_MEM_FLAGS                ? ANSWER(cl_mem_flags, buffer->flags)
           : name == CL_MEM_TYPE                 ? ANSWER(cl_uint, CL_MEM_OBJECT_BUFFER)
           : name == CL_MEM_REFERENCE_COUNT      ? ANSWER(cl_uint, buffer->object.references)
           : name == CL_MEM_ASSOCIATED_MEMOBJECT ? ANSWER(cl_mem, buffer->parent)
                                                 : CL_INVALID_VALUE;
}

static cl_program create_program(cl_context context, cl_uint count, const char **texts, const size_t *lengths,
                                 cl_int *error)
{
    cl_program program = new_object(sizeof *program, error);
    if (program)
        program->context = context;
    return program;
}

static cl_program create_program_from_il(cl_context context, const void *il, size_t length, cl_int *error)
{
    return create_program(context, 0, NULL, NULL, error);
}

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                            program_fn notify, void *data)
{
    if (setting("BUILD_NS"))
        sleep_ns(setting("BUILD_NS"));
    free(program->options);
    program->options = strdup(options ? options : "");
    /* A build that has a callback fails only through that. */
    program->has_failed = strstr(program->options, "-DFAIL");
    if (notify)
        notify(program, data);
    return program->has_failed && !notify ? CL_BUILD_PROGRAM_FAILURE : CL_SUCCESS;
}

static cl_int release_program(cl_program program)
{
    if (--program->object.references == 0) {
        free(program->options);
        free(program);
    }
    return CL_SUCCESS;
}

static cl_int program_info(cl_program program, INFO_PARAMETERS)
{
    return name == CL_PROGRAM_DEVICES           ? ANSWER(cl_device_id, &the_device)
           : name == CL_PROGRAM_NUM_DEVICES     ? ANSWER(cl_uint, 1)
           : name == CL_PROGRAM_CONTEXT         ? ANSWER(cl_context, program->context)
           : name == CL_PROGRAM_REFERENCE_COUNT ? ANSWER(cl_uint, program->object.references)
                                                : CL_INVALID_VALUE;
}

static cl_int build_info(cl_program program, cl_device_id device, INFO_PARAMETERS)
{
    if (name == CL_PROGRAM_BUILD_STATUS)
        return ANSWER(cl_build_status, program->has_failed ? CL_BUILD_ERROR : CL_BUILD_SUCCESS);
    if (name == CL_PROGRAM_BUILD_LOG && program->has_failed)
        return ANSWER_TEXT("error: told to fail");
    return name == CL_PROGRAM_BUILD_OPTIONS && program->options ? ANSWER_TEXT(program->options) : CL_INVALID_VALUE;
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *error)
{
    if (program->has_failed) {
        if (error)
            *error = CL_INVALID_PROGRAM_EXECUTABLE;
        return NULL;
    }
    cl_kernel kernel = new_object(sizeof *kernel + strlen(name) + 1, error);
    if (kernel) {
        retain_object(kernel->program = program);
        memcpy(kernel->name, name, strlen(name));
    }
    return kernel;
}

static cl_int release_kernel(cl_kernel kernel)
{
    if (--kernel->object.references == 0) {
        release_program(kernel->program);
        free(kernel);
    }
    return CL_SUCCESS;
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    if (argument_ns)
        sleep_ns(argument_ns);
    if (index == 1 && size == sizeof kernel->duration_ns && value)
        memcpy(&kernel->duration_ns, value, sizeof kernel->duration_ns);
    return CL_SUCCESS;
}

static cl_int kernel_info(cl_kernel kernel, INFO_PARAMETERS)
{
    return name == CL_KERNEL_FUNCTION_NAME     ? ANSWER_TEXT(kernel->name)
           : name == CL_KERNEL_PROGRAM         ? ANSWER(cl_program, kernel->program)
           : name == CL_KERNEL_CONTEXT         ? ANSWER(cl_context, kernel->program->context)
           : name == CL_KERNEL_NUM_ARGS        ? ANSWER(cl_uint, 2)
           : name == CL_KERNEL_REFERENCE_COUNT ? ANSWER(cl_uint, kernel->object.references)
                                               : CL_INVALID_VALUE;
}

static cl_int work_group_info(cl_kernel kernel, cl_device_id device, INFO_PARAMETERS)
{
    return name == CL_KERNEL_WORK_GROUP_SIZE                      ? ANSWER(size_t, 256)
           : name == CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE ? ANSWER(size_t, 32)
           : name == CL_KERNEL_LOCAL_MEM_SIZE                     ? ANSWER(cl_ulong, 512)
           : name == CL_KERNEL_PRIVATE_MEM_SIZE                   ? ANSWER(cl_ulong, 24)
                                                                  : CL_INVALID_VALUE;
}

/* The answer depends on each argument, so that a test can see them all arrive. */
static cl_int suggest_local_size(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                                 const size_t *global, size_t *local)
{
    cl_int refusal = check_launch(kernel, dimensions, global);
    for (cl_uint i = 0; !refusal && i < dimensions; i++)
        local[i] = global[i] / 4 + (offset ? offset[i] : 0);
    return refusal;
}

cl_int check_launch(cl_kernel kernel, cl_uint dimensions, const size_t *global)
{
    if (!kernel || dimensions < 1 || dimensions > 3 || !global)
        return !kernel ? CL_INVALID_KERNEL : global ? CL_INVALID_WORK_DIMENSION : CL_INVALID_GLOBAL_WORK_SIZE;
    if (!strcmp(kernel->name, "crashes"))
        raise(SIGSEGV);
    return strcmp(kernel->name, "refused") ? CL_SUCCESS : CL_INVALID_WORK_GROUP_SIZE;
}

cl_int outcome_of(cl_kernel kernel)
{
    return strcmp(kernel->name, "fails") ? CL_COMPLETE : CL_OUT_OF_RESOURCES;
}

cl_command_queue allocate_queue(size_t size, cl_context context, cl_command_queue_properties flags,
                                cl_command_queue_properties refused, cl_int *error)
{
    if (flags & refused) {
        if (error)
            *error = CL_INVALID_QUEUE_PROPERTIES;
        return NULL;
    }
    struct queue_base *base = new_object(size, error);
    if (base) {
        base->context = context;
        base->flags = flags;
    }
    return (cl_command_queue)base;
}

static cl_command_queue create_queue_from_list(cl_context context, cl_device_id device, const cl_queue_properties *list,
                                               cl_int *error)
{
    size_t count = 0;
    cl_command_queue_properties flags = 0;
    for (; list && list[count]; count += 2)
        flags = list[count] == CL_QUEUE_PROPERTIES ? list[count + 1] : flags;
    cl_command_queue queue = dispatch.clCreateCommandQueue(context, device, flags, error);
    struct queue_base *base = (struct queue_base *)queue;
    if (base && list)
        memcpy(base->list, list, base->list_bytes = (count + 1) * sizeof *list);
    return queue;
}

static cl_int queue_info(cl_command_queue queue, INFO_PARAMETERS)
{
    const struct queue_base *base = (struct queue_base *)queue;
    return name == CL_QUEUE_CONTEXT            ? ANSWER(cl_context, base->context)
           : name == CL_QUEUE_DEVICE           ? ANSWER(cl_device_id, &the_device)
           : name == CL_QUEUE_PROPERTIES       ? ANSWER(cl_command_queue_properties, base->flags)
           : name == CL_QUEUE_PROPERTIES_ARRAY ? answer_query(base->list, base->list_bytes, room, value, size)
                                               : CL_INVALID_VALUE;
}

static void *driver_entry(const char *name)
{
    return !strcmp(name, "clIcdGetPlatformIDsKHR") ? (void *)get_platforms
           : !strcmp(name, "clGetPlatformInfo")    ? (void *)dispatch.clGetPlatformInfo
                                                   : NULL;
}

static void *extension_address(cl_platform_id platform, const char *name)
{
    return find_extension(name);
}

EXPORTED void *clGetExtensionFunctionAddress(const char *name)
{
    return driver_entry(name);
}

static cl_int refuse_call(void)
{
    return CL_INVALID_OPERATION;
}

__attribute__((constructor)) static void fill_dispatch(void)
{
    dispatch = (cl_icd_dispatch){
        .clGetPlatformIDs = get_platforms,
        .clGetPlatformInfo = platform_info,
        .clGetDeviceIDs = get_devices,
        .clGetDeviceInfo = device_info,
        .clRetainDevice = keep_device,
        .clReleaseDevice = keep_device,
        .clCreateContext = create_context,
        .clRetainContext = (void *)retain_object,
        .clReleaseContext = (void *)release_object,
        .clGetContextInfo = context_info,
        .clCreateBuffer = create_buffer,
        .clRetainMemObject = (void *)retain_object,
        .clReleaseMemObject = release_buffer,
        .clGetMemObjectInfo = buffer_info,
        .clSetMemObjectDestructorCallback = (void *)refuse_call,
        .clGetKernelArgInfo = (void *)refuse_call,
        .clCreateProgramWithSource = create_program,
        .clCreateProgramWithIL = create_program_from_il,
        .clBuildProgram = build_program,
        .clRetainProgram = (void *)retain_object,
        .clReleaseProgram = release_program,
        .clGetProgramInfo = program_info,
        .clGetProgramBuildInfo = build_info,
        .clCreateKernel = create_kernel,
        .clRetainKernel = (void *)retain_object,
        .clReleaseKernel = release_kernel,
        .clSetKernelArg = set_argument,
        .clGetKernelInfo = kernel_info,
        .clGetKernelWorkGroupInfo = work_group_info,
        .clCreateCommandQueueWithProperties = create_queue_from_list,
        .clRetainCommandQueue = (void *)retain_object,
        .clGetCommandQueueInfo = queue_info,
        .clGetExtensionFunctionAddressForPlatform = extension_address,
    };
    whole_table.slots[SLOT_OF_3_1] = suggest_local_size;
    allocation_ns = setting("ALLOCATION_NS");
    argument_ns = setting("ARGUMENT_NS");
    add_queue_functions(&dispatch);
}
