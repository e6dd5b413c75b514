#include "cli/commands/inspect/replay/device.h"

#include "cli/commands/inspect/replay/child.h"
#include "cli/common/cli.h"

#include <dlfcn.h>
#include <sched.h>

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 64 };

#define SYSTEM_LOADER "libOpenCL.so.1"

union dispatch next;

struct label label_status(cl_int status)
{
    return api_error_name(status) ? label_text("%s", api_error_name(status)) : label_text("error %d", status);
}

void require(cl_int status, const char *what)
{
    if (status != CL_SUCCESS)
        child_fail("%s gave %s", what, label_status(status).text);
}

static bool load_functions(const char *library)
{
    void *loader = library ? dlopen(library, RTLD_LAZY) : NULL;
    if (!loader || !dlsym(loader, "clGetPlatformIDs"))
        return false;
    for (int api = 0; api < LOADER_API_COUNT; api++)
        next.functions[api] = dlsym(loader, api_name(api));
    return true;
}

/* Takes over text from a driver, which may be NULL and need not be UTF-8. */
static char *adopt(char *text)
{
    char *copy = needed(text_copy(or_unknown(text)));
    free(text);
    return copy;
}

static int64_t type_of(cl_device_id device)
{
    cl_device_type type = 0;
    (void)QUERY(clGetDeviceInfo, type, device, CL_DEVICE_TYPE);
    return type & CL_DEVICE_TYPE_GPU           ? ACCELERATOR_GPU
           : type & CL_DEVICE_TYPE_CPU         ? ACCELERATOR_CPU
           : type & CL_DEVICE_TYPE_ACCELERATOR ? ACCELERATOR_OTHER
                                               : ACCELERATOR_CUSTOM;
}

/* Numbers are little-endian, so one of 32 bits fills the low half. */
int64_t device_number(const struct open_device *device, cl_device_info name)
{
    int64_t number = 0;
    return QUERY(clGetDeviceInfo, number, device->id, name) ? number : UNMEASURED;
}

static char *device_text(const struct open_device *device, cl_device_info name)
{
    return adopt(QUERY_TEXT(clGetDeviceInfo, device->id, name));
}

bool device_has_extension(const struct open_device *device, const char *name)
{
    char *extensions = device_text(device, CL_DEVICE_EXTENSIONS);
    bool has = strstr(extensions, name);
    free(extensions);
    return has;
}

int64_t device_usable_cores(const struct device_traits *traits)
{
    cpu_set_t allowed;
    int64_t units = max64(traits->compute_units, 1);
    return sched_getaffinity(0, sizeof allowed, &allowed) ? units : min64(units, CPU_COUNT(&allowed));
}

static void describe(struct open_device *device)
{
    struct device_traits *traits = &device->traits;
    traits->vendor = device_text(device, CL_DEVICE_VENDOR);
    traits->driver = device_text(device, CL_DRIVER_VERSION);
    traits->type = type_of(device->id);
    traits->compute_units = device_number(device, CL_DEVICE_MAX_COMPUTE_UNITS);
    traits->float_vector_width = device_number(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
    traits->cache_line_bytes = device_number(device, CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE);
    traits->cache_bytes = device_number(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
    traits->local_memory_bytes = device_number(device, CL_DEVICE_LOCAL_MEM_SIZE);
    traits->has_dedicated_local_memory = device_number(device, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL;
}

static bool is_wanted(const struct device_traits *traits, const char *platform_name, const char *device_name)
{
    if (platform_name)
        return !strcmp(traits->platform, platform_name) && (!device_name || !strcmp(traits->name, device_name));
    return !device_name || strcasestr(traits->name, device_name) || strcasestr(traits->platform, device_name);
}

/* Adds the names of those that it passes over to `*others`. The device's `id` is NULL if none is the wanted one. */
static struct open_device find_device(const char *platform_name, const char *device_name, char **others)
{
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint platform_count = 0;
    next.clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count);
    for (cl_uint p = 0; p < platform_count && p < MOST_PLATFORMS; p++) {
        cl_device_id devices[MOST_DEVICES];
        cl_uint count = 0;
        next.clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MOST_DEVICES, devices, &count);
        for (cl_uint d = 0; d < count && d < MOST_DEVICES; d++) {
            struct open_device device = {platforms[p], devices[d]};
            device.traits.platform = adopt(QUERY_TEXT(clGetPlatformInfo, platforms[p], CL_PLATFORM_NAME));
            device.traits.name = device_text(&device, CL_DEVICE_NAME);
            if (is_wanted(&device.traits, platform_name, device_name))
                return device;
            char *quoted = needed(text_format("\"%s\"", device.traits.name));
            if (!strstr(*others, quoted))
                *others = needed(text_append(*others, "%s%s", **others ? ", " : "", quoted));
            free(quoted);
            free(device.traits.platform);
            free(device.traits.name);
        }
    }
    return (struct open_device){0};
}

/* Asks each of the loaders in turn. One may be NULL, or missing. */
static struct open_device search_loaders(const char *const *loaders, size_t count, const char *platform_name,
                                         const char *device_name)
{
    char *others = needed(strdup(""));
    bool any_loaded = false;
    for (size_t i = 0; i < count; i++) {
        if (!load_functions(loaders[i]))
            continue;
        any_loaded = true;
        struct open_device device = find_device(platform_name, device_name, &others);
        if (device.id) {
            free(others);
            return device;
        }
    }
    if (!any_loaded)
        child_fail(SYSTEM_LOADER " cannot be loaded; install an OpenCL loader, or add its folder to LD_LIBRARY_PATH");
    if (!*others)
        child_fail("there is no OpenCL device here; \"clprof doctor\" says why");
    child_fail("the device \"%s\"%s%s is not here; --device can choose %s%s", or_unknown(device_name),
               platform_name ? " of " : "", platform_name ? platform_name : "", strstr(others, "\", ") ? "among " : "",
               others);
}

static struct open_device open_with(const char *const *loaders, size_t count, const char *platform_name,
                                    const char *device_name)
{
    child_step("opened the device");
    struct open_device device = search_loaders(loaders, count, platform_name, device_name);
    describe(&device);
    cl_int status = CL_SUCCESS;
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)device.platform, 0};
    device.context = next.clCreateContext(properties, 1, &device.id, NULL, NULL, &status);
    require(status, "creating a context");
    device.queue = next.clCreateCommandQueue(device.context, device.id, CL_QUEUE_PROFILING_ENABLE, &status);
    require(status, "creating a queue");
    return device;
}

struct open_device device_open_first(const char *library)
{
    return open_with(&library, 1, NULL, NULL);
}

struct open_device device_open(const struct clkernel_device *saved, const char *platform_name, const char *device_name)
{
    const char *own = saved->loader && *saved->loader == '/' ? saved->loader : NULL;
    bool is_own_device = !text_compare(platform_name, saved->platform) && !text_compare(device_name, saved->name);
    /* Once the program's loader is loaded, the system's name may lead to that too. */
    const char *loaders[] = {is_own_device ? own : SYSTEM_LOADER, is_own_device ? SYSTEM_LOADER : own};
    return open_with(loaders, LENGTH(loaders), platform_name, device_name);
}

/* Only one command is ever in the queue, and it has ended, so asking for its times disturbs no driver. */
cl_int device_launch(const struct open_device *device, cl_kernel kernel, const struct range *range, int64_t *time_ns)
{
    size_t offset[3], global[3], local[3];
    for (int i = 0; i < 3; i++) {
        offset[i] = (size_t)range->offset.values[i];
        global[i] = (size_t)range->global.values[i];
        local[i] = (size_t)range->local.values[i];
    }
    cl_event event = NULL;
    int64_t before_ns = read_clock_ns(CLOCK_MONOTONIC_RAW);
    cl_int status = next.clEnqueueNDRangeKernel(device->queue, kernel, (cl_uint)range->global.count,
                                                range->offset.count ? offset : NULL, global,
                                                range->local.count ? local : NULL, 0, NULL, &event);
    if (status != CL_SUCCESS)
        return status;
    status = next.clWaitForEvents(1, &event);
    int64_t host_ns = read_clock_ns(CLOCK_MONOTONIC_RAW) - before_ns, start_ns = 0, end_ns = 0;
    (void)QUERY(clGetEventProfilingInfo, start_ns, event, CL_PROFILING_COMMAND_START);
    (void)QUERY(clGetEventProfilingInfo, end_ns, event, CL_PROFILING_COMMAND_END);
    next.clReleaseEvent(event);
    /* Some drivers make their times up: rusticl 22 says 1 ns for everything. The host's wait is then the best there is.
     */
    int64_t device_ns = end_ns - start_ns;
    *time_ns = start_ns && device_ns > 1 && device_ns < host_ns + SECOND / 10 ? device_ns : host_ns;
    return status;
}
