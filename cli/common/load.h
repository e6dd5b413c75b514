/*
 * Turns the files and folders on a command line into profiles. Exits on one that cannot be read. It shows progress,
 * which the caller hides.
 */
#pragma once

#include "core/session/from_capture.h"

/* Every path is on the heap. */
struct sources {
    text_list files;    /* all that were named or found */
    text_list captures; /* those that a profile was made from */
    bool quiet;         /* no notices */
    bool may_skip_events;
};

typedef void profile_fn(void *context, struct profile *profile);

/* Gives `take` each session's profile, to keep or free. A capture and a profile of one session count once. */
void load_each(char *const *paths, int count, struct window window, struct sources *sources, profile_fn *take,
               void *context);

/* The same, merged into one, with call sites looked up, and diagnosed. */
void load_merged(char *const *paths, int count, struct window window, struct sources *sources, struct profile *profile);

/* From the values of --from, --to and --last, any of which may be NULL. */
struct window parse_window(const char *from, const char *to, const char *last);

#define WINDOW_FLAGS                                                                                                   \
    {"from", 0, "TIME", "Leave out what came before this time into the run, such as 1.5s. Needs captures."},           \
        {"to", 0, "TIME", "Leave out what came after this time into the run."},                                        \
    {                                                                                                                  \
        "last", 0, "TIME", "Leave out all but this much of the end of the run, such as 2s. Needs captures."            \
    }

void sources_free(struct sources *sources);
