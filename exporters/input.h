/* Reads a file that clprof wrote, whichever kind it is. Any thread. */
#pragma once

#include "core/session/from_capture.h"

#include <fcntl.h>

enum input_kind { INPUT_FOREIGN, INPUT_PROFILE, INPUT_CAPTURE };

struct input_file {
    /* The caller's */
    struct meter meter;
    bool may_skip_events; /* they are most of a profile's JSON */

    /* Filled in */
    enum input_kind kind;
    bool cut;          /* a capture that is shorter than it was written */
    bool lacks_window; /* a capture that has nothing within the window */
    int64_t unknown;   /* records and chunks of a capture that a later release added */
};

/* Fills a zeroed profile. Returns NULL, or on the heap the words that follow the file's name. */
char *input_read(const char *path, struct window window, struct profile *profile, struct input_file *file);

/*
 * Fills a zeroed profile with only the session and the process, from the header of a capture. Its `elapsed_ns` is when
 * the process was last known to run. False if it is no capture.
 */
bool input_peek_capture(int folder, const char *path, struct profile *intro);
