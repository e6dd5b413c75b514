/* Reads the state of the process and its devices from the system. The service thread, unless stated. */
#pragma once

#include "core/base.h"

/* Any thread. Ends the text with a NUL, and returns its length: 0 on failure. */
size_t read_small_file(const char *path, char *text, size_t size);

/* Records a snapshot, if the mode asks for them. */
void system_snapshot(void);

/* Whether the program's main thread has called pthread_exit(), and its other threads have ended too. */
bool system_only_our_threads_live(void);
