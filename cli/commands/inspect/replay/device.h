/*
 * Opens an OpenCL device. For the main thread of a child (see child.h), which ends with child_fail() if that cannot be
 * done.
 */
#pragma once

#include "cli/commands/inspect/result/inspection.h"
#include "core/base/units.h"
#include "core/clkernel/clkernel.h"
#include "core/opencl/dispatch.h"

/* The loader's functions. QUERY needs this name, and the symbol has another so as not to pass for the library's. */
extern union dispatch next __asm__("inspect_next");

struct open_device {
    cl_platform_id platform;
    cl_device_id id;
    cl_context context;
    cl_command_queue queue; /* in order, and with profiling */
    struct device_traits traits;
};

/* A `local` with a count of 0 leaves the choice to the driver, and such an `offset` is none. */
struct range {
    struct sizes offset, global, local;
};

/*
 * Opens the device that has these names, through the loader that the program used for `saved` or the system's. Without
 * a platform's name, `device_name` may be a part of either name. Nothing is ever released, since the child ends with
 * its task.
 */
struct open_device device_open(const struct clkernel_device *saved, const char *platform_name, const char *device_name);

/* The same for the first device of a library that the child has loaded. */
struct open_device device_open_first(const char *library);

/* A number of up to 64 bits, or UNMEASURED if the driver refuses. */
int64_t device_number(const struct open_device *device, cl_device_info name);

bool device_has_extension(const struct open_device *device, const char *name);

/* Of a CPU, those on which this process may run. Also for the parent. */
int64_t device_usable_cores(const struct device_traits *traits);

/* Launches, waits, and gives the time that the kernel ran. Returns the driver's error, if any. */
cl_int device_launch(const struct open_device *device, cl_kernel kernel, const struct range *range, int64_t *time_ns);

/* The name of an error. */
struct label label_status(cl_int status);

/* Ends the child unless `status` is CL_SUCCESS. `what` is the subject of "... gave CL_OUT_OF_RESOURCES". */
void require(cl_int status, const char *what);
