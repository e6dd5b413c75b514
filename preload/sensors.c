#include "preload/sensors.h"

#include "preload/guest.h"
#include "preload/run.h"
#include "preload/system.h"
#include "preload/thread.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>

enum { MAX_SENSED = 64 };

static struct sensed {
    int32_t device;
    bool is_nvidia, searched;
    char pci_address[20];
    char *hwmon; /* its folder */
    _Atomic int64_t temperature, power;
} sensed[MAX_SENSED];
static _Atomic int sensed_count;
static bool nvml_started;

/* NVML can take seconds to start and keeps descriptors in the program's table, so it has a thread of its own. */
static void *watch_nvml(void *unused)
{
    enum { NVML_TEMPERATURE_GPU };
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    int (*start)(void) = library ? dlsym(library, "nvmlInit_v2") : NULL;
    int (*find)(const char *, void **) = library ? dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2") : NULL;
    int (*temperature)(void *, int, unsigned *) = library ? dlsym(library, "nvmlDeviceGetTemperature") : NULL;
    int (*power)(void *, unsigned *) = library ? dlsym(library, "nvmlDeviceGetPowerUsage") : NULL;
    void *handles[MAX_SENSED] = {0};
    for (bool usable = start && find && temperature && power && !start(); usable && mode_now() & MODE_OPEN;) {
        for (int i = 0; i < sensed_count; i++) {
            unsigned value;
            if (!sensed[i].is_nvidia || (!handles[i] && find(sensed[i].pci_address, &handles[i])))
                continue;
            sensed[i].temperature =
                temperature(handles[i], NVML_TEMPERATURE_GPU, &value) ? UNMEASURED : (int64_t)value * 1000;
            sensed[i].power = power(handles[i], &value) ? UNMEASURED : value;
        }
        sleep_ns(clamp64(run.options.sample_interval_ns, 20 * MILLISECOND, SECOND));
    }
    return unused;
}

void sensors_add(int32_t device, const char *pci_address, bool is_nvidia)
{
    if (sensed_count == MAX_SENSED || !(mode_now() & MODE_SYSTEM))
        return;
    struct sensed *added = &sensed[sensed_count];
    *added = (struct sensed){.device = device, .is_nvidia = is_nvidia, .temperature = UNMEASURED, .power = UNMEASURED};
    snprintf(added->pci_address, sizeof added->pci_address, "%s", pci_address ? pci_address : "");
    sensed_count++;
    if (is_nvidia && !nvml_started)
        nvml_started = start_quiet_thread(watch_nvml, "clprof-nvml");
}

static int64_t read_number(const char *folder, const char *file)
{
    char path[PATH_MAX], text[32];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    return read_small_file(path, text, sizeof text) ? strtoll(text, NULL, 10) : UNMEASURED;
}

static bool is_processor(const char *folder)
{
    char path[PATH_MAX], name[32];
    snprintf(path, sizeof path, "%s/name", folder);
    read_small_file(path, name, sizeof name);
    return !strcmp(name, "coretemp\n") || !strcmp(name, "k10temp\n") || !strcmp(name, "cpu_thermal\n");
}

static char *find_hwmon(const char *pci_address)
{
    char pattern[128] = "/sys/class/hwmon/hwmon*", *folder = NULL;
    if (*pci_address)
        snprintf(pattern, sizeof pattern, "/sys/bus/pci/devices/%s/hwmon/hwmon*", pci_address);
    glob_t found = {0};
    for (size_t i = 0, count = glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc; i < count && !folder; i++)
        if (*pci_address || is_processor(found.gl_pathv[i]))
            folder = strdup(found.gl_pathv[i]);
    globfree(&found);
    return folder;
}

static void read_hwmon(struct sensed *device)
{
    if (!device->searched)
        device->hwmon = find_hwmon(device->pci_address);
    device->searched = true;
    if (!device->hwmon)
        return;
    int64_t microwatts = read_number(device->hwmon, "power1_average");
    if (microwatts == UNMEASURED)
        microwatts = read_number(device->hwmon, "power1_input");
    device->temperature = read_number(device->hwmon, "temp1_input");
    device->power = microwatts == UNMEASURED ? UNMEASURED : microwatts / 1000;
}

void sensors_record(void)
{
    for (struct sensed *device = sensed; device < sensed + sensed_count; device++) {
        if (!device->is_nvidia)
            read_hwmon(device);
        int64_t temperature = device->temperature, power = device->power;
        if (temperature != UNMEASURED || power != UNMEASURED)
            record_fact(&(struct fact){FACT_SENSORS, {device->device, temperature, power}});
    }
}

void sensors_forget(void)
{
    sensed_count = 0;
    nvml_started = false;
}
