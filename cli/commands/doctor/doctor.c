/* clprof doctor. Each check runs in a child, so that a driver which crashes or hangs is a result like any other. */
#include "cli/commands/doctor/clocks.h"
#include "cli/commands/doctor/costs.h"
#include "cli/commands/doctor/drivers.h"
#include "cli/common/cli.h"
#include "cli/common/progress.h"
#include "core/base/text.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_PLATFORMS = 16, MAX_LISTED_DEVICES = 64 };
enum health { HEALTHY, AILING };

/* What the children found, in memory that they share with us. */
static struct census {
    char loader[4096];
    bool takes_layers;
    cl_uint platforms, devices[MAX_PLATFORMS];
} * census;

static struct screen screen;
static installed_driver_list drivers;
static int64_t timeout_ns = 60 * SECOND;

static bool open_loader(void)
{
    void *loader = dlopen("libOpenCL.so.1", RTLD_LAZY);
    for (int api = 0; loader && api < LOADER_API_COUNT; api++)
        next.functions[api] = dlsym(loader, api_name(api));
    return loader && next.clGetPlatformIDs;
}

static cl_uint list_devices(cl_uint platform_index, cl_platform_id *platform, cl_device_id *devices)
{
    cl_platform_id platforms[MAX_PLATFORMS] = {0};
    cl_uint count = 0;
    next.clGetPlatformIDs(MAX_PLATFORMS, platforms, NULL);
    *platform = platforms[platform_index];
    next.clGetDeviceIDs(*platform, CL_DEVICE_TYPE_ALL, MAX_LISTED_DEVICES, devices, &count);
    return (cl_uint)min64(count, MAX_LISTED_DEVICES);
}

static enum health take_census(cl_uint unused_platform, cl_uint unused_device)
{
    (void)unused_platform;
    (void)unused_device;
    char *library = find_library();
    setenv("OPENCL_LAYERS", library, true);
    Dl_info loader;
    if (!open_loader() || !dladdr(next.clGetPlatformIDs, &loader) || !realpath(loader.dli_fname, census->loader))
        return AILING;
    next.clGetPlatformIDs(0, NULL, &census->platforms);
    census->platforms = (cl_uint)min64(census->platforms, MAX_PLATFORMS);
    census->takes_layers = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    cl_platform_id platform;
    cl_device_id devices[MAX_LISTED_DEVICES];
    for (cl_uint i = 0; i < census->platforms; i++)
        census->devices[i] = list_devices(i, &platform, devices);
    return HEALTHY;
}

static enum health examine_device(cl_device_id device, cl_uint index, const char *platform_name)
{
    char *name = QUERY_TEXT(clGetDeviceInfo, device, CL_DEVICE_NAME);
    char *driver = QUERY_TEXT(clGetDeviceInfo, device, CL_DRIVER_VERSION);
    screen_say(&screen, TONE_PLAIN, "  Device %u: %s (driver %s)", index, name ? name : "?", driver ? driver : "?");
    free(name);
    free(driver);
    struct testbed bed = testbed_open(&screen, device);
    bool times_are_trusted = check_clocks(&bed);
    report_costs(&bed, platform_name, times_are_trusted);
    return times_are_trusted ? HEALTHY : AILING;
}

static enum health examine(cl_uint platform_index, cl_uint device_index)
{
    cl_platform_id platform;
    cl_device_id devices[MAX_LISTED_DEVICES];
    if (!open_loader())
        return AILING;
    cl_uint count = list_devices(platform_index, &platform, devices);
    char *platform_name = QUERY_TEXT(clGetPlatformInfo, platform, CL_PLATFORM_NAME);
    if (!device_index)
        screen_line(&screen, TONE_HEADING, "Platform %u: %s%s", platform_index, platform_name ? platform_name : "?",
                    count ? "" : " (no devices)");
    enum health health = HEALTHY;
    if (device_index < count)
        health = examine_device(devices[device_index], device_index, platform_name);
    free(platform_name);
    return health;
}

static enum health examine_driver(cl_uint index, cl_uint unused_device)
{
    (void)unused_device;
    return check_driver(&screen, &drivers.items[index]) ? HEALTHY : AILING;
}

/* Prints what a child has written, clear of the progress bar. False once it has nothing more to give for now. */
static bool pass_on(int pipe_end)
{
    char text[4096];
    ssize_t size = read(pipe_end, text, sizeof text);
    if (size > 0) {
        hide_progress();
        fwrite(text, 1, (size_t)size, stdout);
        fflush(stdout);
    }
    return size > 0;
}

/* The child cannot be left to time itself, since a driver may block signals. False if it still runs at the end. */
static bool await_child(pid_t child, int its_output, int *status)
{
    for (int64_t end_ns = read_clock_ns(CLOCK_MONOTONIC) + timeout_ns;; poll(NULL, 0, 20)) {
        bool has_ended = waitpid(child, status, WNOHANG);
        while (pass_on(its_output) && read_clock_ns(CLOCK_MONOTONIC) <= end_ns)
            ;
        if (has_ended || read_clock_ns(CLOCK_MONOTONIC) > end_ns)
            return has_ended;
        show_progress(0);
    }
}

static enum health in_child(enum health (*check)(cl_uint, cl_uint), cl_uint platform, cl_uint device)
{
    signal(SIGCHLD, SIG_DFL);
    int output[2];
    pid_t child = pipe2(output, O_CLOEXEC) || fcntl(output[0], F_SETFL, O_NONBLOCK) ? -1 : fork();
    if (child < 0)
        fail("cannot start a process");
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(output[1], STDOUT_FILENO);
        _exit((int)check(platform, device));
    }
    close(output[1]);
    int status = 0;
    bool has_ended = await_child(child, output[0], &status);
    close(output[0]);
    hide_progress();
    if (!has_ended) {
        /* A process that is stuck in the kernel does not die of this, so it is not waited for. */
        kill(child, SIGKILL);
        screen_say(&screen, TONE_WARNING, "    FAILED: the driver did not finish within %s",
                   label_duration(timeout_ns).text);
        return AILING;
    }
    if (WIFSIGNALED(status))
        screen_say(&screen, TONE_WARNING, "    FAILED: the driver crashed");
    return status ? AILING : HEALTHY;
}

static enum health check_loader(void)
{
    /* As a layer the library profiles the census, into a folder that is thrown away. */
    char folder[] = "/tmp/clprof-doctor-XXXXXX";
    if (!mkdtemp(folder))
        fail("cannot create a folder in /tmp");
    setenv("CLPROF_OUTPUT", folder, true);
    setenv("CLPROF_QUIET", "1", true);
    in_child(take_census, 0, 0);
    remove_tree(folder);

    if (!*census->loader) {
        screen_say(&screen, TONE_WARNING,
                   "Loader: FAILED: there is no libOpenCL.so.1. On Debian and Ubuntu, install ocl-icd-libopencl1.");
        return AILING;
    }
    screen_say(&screen, TONE_PLAIN, "Loader: %s", census->loader);
    if (!census->platforms)
        screen_say(&screen, TONE_WARNING,
                   "  FAILED: it finds no driver. Install your device's, or pocl-opencl-icd for the CPU, and check "
                   "/etc/OpenCL/vendors and OCL_ICD_VENDORS.");
    else
        screen_say(&screen, TONE_PLAIN, "  ok: it takes %s",
                   census->takes_layers ? "layers"
                                        : "no layers, so clprof must be preloaded, as \"clprof run\" does. Programs "
                                          "that link it or open it with dlopen() are then profiled.");
    return census->platforms ? HEALTHY : AILING;
}

static int doctor(int argc, char **argv)
{
    static const struct flag flag = {"timeout", 0, "DURATION", "Give up on a device after this long. Default: 60s."};
    const char *timeout = NULL;
    if (parse_flags(&doctor_command, argc, argv, &flag, 1, &timeout, false) != argc)
        fail("doctor takes no arguments");
    if (timeout && (!parse_duration(timeout, &timeout_ns) || timeout_ns <= 0))
        fail("--timeout takes a duration such as 30s, not \"%s\"", timeout);
    /* What a child has found is then not lost if its driver goes on to crash or hang. */
    setlinebuf(stdout);
    screen = screen_of(stdout);
    census = mmap(NULL, sizeof *census, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    needed(census == MAP_FAILED ? NULL : census);
    char *library = find_library();
    screen_say(&screen, TONE_PLAIN, "Library: %s (clprof " CLPROF_VERSION ")", library);
    free(library);

    unsigned ailing = check_loader(), devices = 0;
    drivers = installed_drivers_list();
    for (cl_uint driver = 0; driver < drivers.count; driver++)
        ailing |= in_child(examine_driver, driver, 0);
    installed_drivers_free(&drivers);
    for (cl_uint platform = 0; platform < census->platforms; platform++) {
        devices += census->devices[platform];
        for (cl_uint device = 0; !device || device < census->devices[platform]; device++) {
            double done = (platform + (device + 0.5) / (double)max64(census->devices[platform], 1)) / census->platforms;
            set_progress_span((struct progress_span){done, done});
            ailing |= in_child(examine, platform, device);
        }
    }
    return ailing || !devices;
}

const struct subcommand doctor_command = {
    "doctor", "[options]", "Check the loader and each device",
    "Lists the OpenCL loader, whether it takes layers, and each device. Checks with small launches that\n"
    "the device's times can be trusted, and measures what profiling and queries cost on its driver.\n"
    "Exits with 1 if a driver fails to load, a device does not work, or its kernels' times are wrong.",
    doctor};
