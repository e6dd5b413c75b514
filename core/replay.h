/* Makes a profile from a capture, by the same fold and tally as the process that wrote it. One thread. */
#pragma once

#include "core/capture_index.h"
#include "core/tally.h"

/* A part of a session, in nanoseconds from its start. */
struct window {
    int64_t from_ns, to_ns;
};
#define WINDOW_PAST_END "has a timeline that ends before the window starts"
#define WHOLE_SESSION ((struct window){0, INT64_MAX})

static inline bool window_is_partial(struct window window)
{
    return window.from_ns || window.to_ns < INT64_MAX;
}

/* Fills a zeroed profile with the session and the process. */
bool replay_intro(struct capture *capture, struct profile *intro);

/* Starts a zeroed tally as the capture's process did. */
bool replay_start(struct capture *capture, struct tally *tally);

/* Takes the commands that `wanted` does, unless it is NULL: a named session may record what its process does not. */
void replay_want(struct tally *tally, const struct options *wanted);

/* Fills a zeroed tally with the whole capture. On failure the capture's `problem` is set. */
bool replay_all(struct capture *capture, const struct options *wanted, struct tally *tally);

/* The last instant that the timeline covers. */
int64_t replay_timeline_end_ns(const struct capture *capture);

/* The profile of the commands and calls that began in a window. On failure the capture's `problem` is set. */
bool replay_profile(struct capture *capture, struct window window, struct profile *profile);
