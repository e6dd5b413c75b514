/* How a session ended, and what it lost. Captures and profiles both hold these numbers. */
#pragma once

#include <stdbool.h>

/* What the profiler itself failed to record. */
enum loss {
    LOSS_RECORDS,    /* calls, commands and allocations that there was no room for */
    LOSS_ORPHANS,    /* records that refer to something lost */
    LOSS_OBJECTS,    /* queues, kernels, buffers and events that could not be tracked */
    LOSS_DETAILS,    /* parts of the profile that there was no memory for */
    LOSS_POOLED,     /* kernels, scopes and call sites past the limit of their table */
    LOSS_SUMMARIZED, /* calls, commands and scopes that are in counts and totals only */
    LOSS_DESTROYED,  /* bytes of records that another program destroyed before they were read */
    LOSS_COUNT,
    LOSS_ROOM = 7,
};

enum end_reason {
    END_NONE,
    END_EXIT,
    END_QUICK_EXIT,
    END_SIGINT,
    END_SIGTERM,
    END_SIGHUP,
    END_AUTO_STOP,
    END_COMPLETE
};

static inline bool is_signal_end(enum end_reason reason)
{
    return reason >= END_SIGINT && reason <= END_SIGHUP;
}

enum timeline_end { TIMELINE_WHOLE, TIMELINE_LIMIT, TIMELINE_DISK, TIMELINE_CUT };
