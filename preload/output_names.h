/* The rules for file names, so that no profile is ever destroyed and no name holds a stale one. Any thread. */
#pragma once

#include "preload/output.h"

/* Sets the paths from a pattern as CLPROF_OUTPUT takes it, or the default for NULL. False if memory is short. */
bool output_name(struct output *output, const char *pattern, const struct process *own);

/* Adds ".<suffix>" before the extension. */
bool output_add_suffix(struct output *output, const char *suffix);

/* Whether any of the session's files is there already. */
bool output_exists(const struct output *output);

/* Renames whatever has the session's names, to the same with the pid of the process that wrote it. */
bool output_move_aside(const struct output *output);

void output_free(struct output *output);
