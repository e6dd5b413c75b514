/*
 * Finds the function and the line at an address in a program or a library, with libdw. It uses separate debug files,
 * and sees through inlining. One thread at a time for each file.
 */
#pragma once

#include "cli/common/die_index.h"
#include "cli/common/symbol_index.h"

/* libdw would otherwise fetch debug files over the network. This changes the environment, so it precedes any thread. */
void source_stay_offline(void);

/* -1 for anything but a plain file, since opening a pipe or a device could hang. */
int source_open_file(int folder, const char *path);

struct source_file {
    Dwfl *session;
    Dwfl_Module *module; /* NULL if the file cannot be used */
    struct symbol_index symbols;
    struct die_index dies;
};

/* Takes over `fd`, which may be -1. It must be closed whether or not it can be used. */
struct source_file source_open(const char *path, int fd);
void source_close(struct source_file *file);

/* The texts last until the file is closed. Either may be NULL. */
struct source_line {
    const char *symbol, *file;
    int line;
};

/* The functions that were inlined at an address, innermost first, and last the one that holds them, with no symbol. */
struct source_lines {
    struct source_line lines[32];
    size_t count;
};

void source_lines_at(struct source_file *file, Dwarf_Addr address, struct source_lines *found);

/* That last symbol, or NULL. */
const char *source_symbol_at(struct source_file *file, Dwarf_Addr address);

/* Demangled, and without its parameters, which would fill the line. On the heap, or NULL. */
char *source_function_name(const char *symbol);

/* Whether this is a binding's code or the C library's, neither of which the user can change. Any may be NULL. */
bool source_is_wrapper(const char *function, const char *file, const char *module);

/* Whether a library is neither the system's nor an installed Python package's. */
bool source_module_is_own(const char *module);
