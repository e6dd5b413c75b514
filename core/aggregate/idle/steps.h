/* Turns a device's commands into the steps that what_if.h replays. One thread at a time. */
#pragma once

#include "core/aggregate/state/state.h"

/* Where a command lies on the host's clock. */
struct placing {
    int64_t start_ns, end_ns;
    int64_t exposed_ns;  /* the part that no earlier command overlapped */
    int64_t *compile_ns; /* the compiler's time that no step has counted yet; a new step takes it */
};

struct host_record steps_host_record(const struct aggregator *aggregator, const struct device_state *device);

/* Returns the command's traits. */
int64_t steps_add_timed(const struct aggregator *aggregator, struct device_state *device, const struct command *command,
                        const struct operation_state *operation, struct placing placing);

/* No fix changes a command whose own times are not known. */
void steps_add_untimed(const struct aggregator *aggregator, struct device_state *device, const struct command *command,
                       int64_t start_ns, int64_t end_ns);
