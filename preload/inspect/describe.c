#include "preload/inspect/describe.h"

#include "preload/driver/owners.h"
#include "preload/inspect/memory_plan.h"
#include "preload/linker/real_path.h"

#include <dlfcn.h>

/* 0 if the driver does not say. */
static cl_uint address_space_of(cl_kernel kernel, cl_uint index)
{
    return ANSWER(cl_kernel_arg_address_qualifier, clGetKernelArgInfo, kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
}

static bool is_device_queue(cl_kernel kernel, cl_uint index)
{
    char *type = QUERY_TEXT(clGetKernelArgInfo, kernel, index, CL_KERNEL_ARG_TYPE_NAME);
    bool found = type && !strcmp(type, "queue_t");
    free(type);
    return found;
}

/* The plan of memory completes the arguments that name some. */
static bool describe_argument(struct draft *draft, cl_kernel kernel, cl_uint index, struct clkernel_argument *argument)
{
    const struct set_argument *set = list_at(&draft->state.arguments, index);
    if (!set || set->how == SET_NEVER)
        return draft_fail(draft, "clprof did not see argument %u being set", index);
    cl_uint space = address_space_of(kernel, index);
    bool takes_memory = space == CL_KERNEL_ARG_ADDRESS_GLOBAL || space == CL_KERNEL_ARG_ADDRESS_CONSTANT;
    argument->name = QUERY_TEXT(clGetKernelArgInfo, kernel, index, CL_KERNEL_ARG_NAME);
    argument->memory = -1;
    if (set->how == SET_SAMPLER) {
        argument->kind = ARGUMENT_SAMPLER;
        argument->sampler = set->sampler;
    } else if (set->how == SET_POINTER) {
        argument->kind = set->handle ? ARGUMENT_POINTER : ARGUMENT_NULL;
    } else if (set->how == SET_MEMORY) {
        /* Programs leave a released buffer as an argument that the kernel does not use. */
        argument->kind = is_memory_object(set->handle) ? ARGUMENT_MEMORY : ARGUMENT_NULL;
    } else if (takes_memory && set->handle) {
        return draft_fail(draft, "argument %u is memory from an extension that clprof does not know", index);
    } else if (takes_memory || (!space && set->how == SET_SIZE_ONLY && set->size == sizeof(cl_mem))) {
        /* The same call asks for 8 bytes of local memory, which is rarer, and the replay makes that call too. */
        argument->kind = ARGUMENT_NULL;
    } else if (set->how == SET_SIZE_ONLY) {
        argument->kind = ARGUMENT_LOCAL;
        argument->size_bytes = (int64_t)set->size;
    } else if (set->handle && is_device_queue(kernel, index)) {
        return draft_fail(draft, "argument %u is a queue on the device", index);
    } else {
        argument->kind = ARGUMENT_BYTES;
        argument->value = (struct clkernel_bytes){set->value, (int64_t)set->size};
    }
    return true;
}

bool draft_describe_launch(struct draft *draft, const struct launch *launch)
{
    struct clkernel *saved = &draft->saved;
    saved->dimensions = launch->dimensions;
    for (cl_uint i = 0; i < 3; i++) {
        bool used = i < launch->dimensions;
        saved->global_offset[i] = used && launch->offset ? (int64_t)launch->offset[i] : 0;
        saved->global_size[i] = used ? (int64_t)launch->global[i] : 1;
        saved->local_size[i] = !launch->local || !launch->local[0] ? 0 : used ? (int64_t)launch->local[i] : 1;
    }
    cl_uint count = ANSWER(cl_uint, clGetKernelInfo, launch->kernel, CL_KERNEL_NUM_ARGS);
    if (!kernel_state_copy(launch->kernel, &draft->state))
        return draft_has(draft, NULL);
    for (cl_uint i = 0; i < count; i++) {
        struct clkernel_argument *argument = list_append(&saved->arguments);
        if (!draft_has(draft, argument) || !describe_argument(draft, launch->kernel, i, argument))
            return false;
    }
    return plan_memory(draft, launch->context);
}

/* No driver lists the platforms, so that function is the loader's own. */
static char *find_loader(cl_platform_id platform)
{
    Dl_info library;
    return dladdr(owners_function_for(API_clGetPlatformIDs, platform), &library) ? real_path(library.dli_fname) : NULL;
}

static void describe_device(struct clkernel_device *saved, cl_device_id device)
{
    cl_platform_id platform = platform_of_device(device);
    cl_device_type type = ANSWER(cl_device_type, clGetDeviceInfo, device, CL_DEVICE_TYPE);
    cl_uint compute_units = ANSWER(cl_uint, clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS);
    *saved = (struct clkernel_device){
        .platform = QUERY_TEXT(clGetPlatformInfo, platform, CL_PLATFORM_NAME),
        .platform_version = QUERY_TEXT(clGetPlatformInfo, platform, CL_PLATFORM_VERSION),
        .name = QUERY_TEXT(clGetDeviceInfo, device, CL_DEVICE_NAME),
        .vendor = QUERY_TEXT(clGetDeviceInfo, device, CL_DEVICE_VENDOR),
        .version = QUERY_TEXT(clGetDeviceInfo, device, CL_DEVICE_VERSION),
        .driver_version = QUERY_TEXT(clGetDeviceInfo, device, CL_DRIVER_VERSION),
        .type = (int64_t)type,
        .compute_units = compute_units,
        .loader = find_loader(platform),
    };
}

bool draft_describe_program(struct draft *draft, const struct launch *launch)
{
    struct kernel_identity identity = kernel_identity(launch->kernel);
    struct clkernel_program *program = &draft->saved.program;
    describe_device(&draft->saved.device, launch->device);
    if (!draft_has(draft, draft->saved.name = strdup(identity.name)))
        return false;

    /* PoCL compiles every kernel of a program to give its binary, so that is fetched only if it is needed. */
    const struct build *build = draft->build = build_find(identity.program, launch->device);
    struct clkernel_bytes binary = {0};
    if (!build || build->may_lack_headers)
        binary = build_fetch_binary(identity.program, launch->device);
    draft->binary = (void *)binary.data;
    if (build) {
        bool copied = fields_copy(&clkernel_program_layout, program, &build->program);
        program->binary = binary;
        return copied || draft_has(draft, NULL);
    }
    if (!binary.data)
        return draft_fail(draft, "it has neither source nor a binary, as a kernel that is built into the device");
    struct clkernel_unit *unit = list_add(&program->units, {CODE_BINARY, binary});
    return draft_has(draft, unit) && draft_has(draft, unit->options = strdup(""));
}
