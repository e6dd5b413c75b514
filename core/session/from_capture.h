/* Makes a profile from a capture, by the same reader and aggregator as the process that wrote it. One thread. */
#pragma once

#include "core/session/replay.h"

/* A part of a session, in nanoseconds from its start. If `last_ns` is not 0, it starts that long before the end. */
struct window {
    int64_t from_ns, to_ns, last_ns;
};
#define WINDOW_PAST_END "has a timeline that ends before the window starts"
#define WINDOW_IN_GAP "does not keep the records of that window; \"clprof report\" on all of it tells which it keeps"
#define WHOLE_SESSION ((struct window){0, INT64_MAX})

static inline bool window_is_partial(struct window window)
{
    return window.from_ns || window.to_ns < INT64_MAX || window.last_ns;
}

/* What a capture says of its run as a whole. All zeros is empty. */
struct whole_run {
    struct aggregator aggregator;
    segment_list segments; /* never empty once it is read */
    int64_t end_ns;        /* on the process's clock */
};

/* Fills a zeroed profile with the session and the process. */
bool intro_from_capture(struct capture *capture, struct profile *intro);

/*
 * Reads the newest checkpoint and what follows it. On failure the capture's `problem` is set. If a replay follows, a
 * part of the capture's meter is left for that.
 */
bool whole_run_read(struct capture *capture, struct whole_run *run, bool replay_follows);

void whole_run_free(struct whole_run *run);

/* Adds the calls that the threads of a process were in when it died, or are in now. */
void take_open_calls(const struct capture *capture, const struct whole_run *run, struct aggregator *aggregator);

/* The profile of the commands and calls that began in a window. On failure the capture's `problem` is set. */
bool profile_from_capture(struct capture *capture, struct window window, struct profile *profile);
