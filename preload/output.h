/* Names a session's files, and writes them when it ends. One thread at a time per struct. */
#pragma once

#include "core/session.h"

struct output {
    char *stem;    /* an absolute path without its extension */
    char *profile; /* the stem and ".json", unless the user chose another extension */
    char *capture;
    bool complained; /* one line on stderr is enough for a disk that fails everything */
};

/* Takes a name that no live process holds, moving older files aside. Returns the locked, empty capture, or -1. */
int output_claim(struct output *output, const struct profile *intro);

/* Tells "clprof run", if it started this process, where the session's files are. */
void output_announce(const struct output *output, const char *session_id);

/* These write each format that the session asks for, and post its summary. They return false if a file failed. */
bool output_write_main(struct output *output, struct profile *profile);
bool output_write_named(struct session *session);

/* `path` as it is if absolute, or else within the folder that the process started in. On the heap. */
char *output_resolve(const char *path);
