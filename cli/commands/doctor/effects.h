/*
 * Experiments that show what a query about a command does besides answering. The thread that opened the testbed.
 *
 * A busy machine can spoil any one trial, so an experiment has an answer only where several agree.
 */
#pragma once

#include "cli/commands/doctor/testbed.h"
#include "core/base/fields.h"

/* clGetEventInfo for the status, and clGetEventProfilingInfo for END. */
enum query { STATUS_QUERY, PROFILING_QUERY, QUERY_COUNT };

enum effect {
    WAITS_FOR_COMMAND, /* asked about a running command, it returns only when that has ended */
    WAITS_FOR_QUEUE,   /* asked about one that has ended, it waits for those behind it */
    FLUSHES,           /* it starts a command that the driver was holding back */
    STALLS_DEVICE,     /* the device stands idle between the command and the next one */
    EFFECT_COUNT
};

struct effects {
    enum answer has[EFFECT_COUNT];
    int64_t finished_ns, running_ns; /* what it costs on such a command; UNMEASURED if none was caught running */
    bool starts_unflushed;           /* a command was seen to start with no flush, query or wait */
};

/* Two of the experiments need the device's times, and are ANSWER_UNKNOWN without them. */
struct effects find_effects(const struct testbed *bed, enum query query, bool times_are_trusted);
