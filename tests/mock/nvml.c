/* NVML for the one device that the mock driver puts on the PCI bus. */
#include <string.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC visibility push(default)

enum { NOT_FOUND = 6 };

int nvmlInit_v2(void)
{
    return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, const void **device)
{
    *device = "the device";
    return strcmp(address, "0000:3b:00.0") ? NOT_FOUND : 0;
}

int nvmlDeviceGetTemperature(const void *device, int sensor, unsigned *celsius)
{
    *celsius = 61;
    return device && !sensor ? 0 : NOT_FOUND;
}

int nvmlDeviceGetPowerUsage(const void *device, unsigned *milliwatts)
{
    *milliwatts = 212500;
    return device ? 0 : NOT_FOUND;
}
