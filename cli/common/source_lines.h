/*
 * Finds the line at an address in a program or a library, with libdw. It uses separate debug files, and sees through
 * inlining. symbol_index.h names the function that holds the address. One thread at a time for each file.
 */
#pragma once

#include "core/base/base.h"

#include <elfutils/libdwfl.h>

/* libdw would otherwise fetch debug files over the network. This changes the environment, so it precedes any thread. */
void source_stay_offline(void);

/* -1 for anything but a plain file, since opening a pipe or a device could hang. */
int source_open_file(int folder, const char *path);

/* Takes over `fd`, which may be -1. NULL if the file cannot be used. Either way, dwfl_end() frees the session. */
Dwfl_Module *source_open(const char *path, int fd, Dwfl **session);

/* The texts last as long as the session. Either may be NULL. */
struct source_line {
    const char *symbol, *file;
    int line;
};

/* The functions that were inlined at an address, innermost first, and last the one that holds them, with no symbol. */
struct source_lines {
    struct source_line lines[32];
    size_t count;
};

void source_lines_at(Dwfl_Module *module, Dwarf_Addr address, struct source_lines *found);

/* Demangled, and without its parameters, which would fill the line. On the heap, or NULL. */
char *source_function_name(const char *symbol);

/* Whether this is a binding's code or the C library's, neither of which the user can change. Any may be NULL. */
bool source_is_wrapper(const char *function, const char *file, const char *module);

/* Whether a library is neither the system's nor an installed Python package's. */
bool source_module_is_own(const char *module);
