/*
 * The libraries that are loaded in this process, and their dynamic symbols. Any thread.
 *
 * A `struct library` points into its library. It is good only while that cannot be unloaded: during a visit, within
 * dlopen(), or while the library's code is on the stack.
 */
#pragma once

#include "core/base/base.h"

#include <link.h>

/* Only a copy of this library exports it. */
#define IDENTITY_SYMBOL "clprof_get_api"

struct library {
    const char *path; /* empty for the program */
    uintptr_t base;
    const ElfW(Phdr) * segments;
    size_t segment_count;
    const ElfW(Dyn) * dynamic;
    const ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash, *old_hash;
};

#define each_segment(segment, library, type)                                                                           \
    for (const ElfW(Phdr) *segment = (library)->segments; segment < (library)->segments + (library)->segment_count;    \
         segment++)                                                                                                    \
        if (segment->p_type == (type))

/* Each entry's value is the offset of a name in `names`. */
#define each_dependency(entry, library)                                                                                \
    for (const ElfW(Dyn) *entry = (library)->dynamic; entry && entry->d_tag; entry++)                                  \
        if (entry->d_tag == DT_NEEDED)

/* Calls `visit` in the order of loading until it returns true. It must not call dlopen() or dlsym(), or take a lock. */
bool libraries_visit(bool (*visit)(const struct library *library, void *state), void *state);

/* Finds the library that holds `address`. */
bool library_at(const void *address, struct library *library);

bool library_holds(const struct library *library, const void *address);

/* The value of an entry of the dynamic section, or 0. */
uintptr_t library_number(const struct library *library, int tag);

/* The same for an entry that is an address. */
const void *library_table(const struct library *library, int tag);

/* Imports come first among the symbols, from index 1 up to this. 0 if that cannot be told. */
uint32_t library_import_count(const struct library *library);

/* A function that the library itself defines, or NULL. */
void *library_function(const struct library *library, const char *name);

/* Whether it is this library, or a copy of it. */
bool library_is_clprof(const struct library *library);

/* Whether it is a loader, a driver, or anything else that offers OpenCL's functions, such as clprof. */
bool library_provides_opencl(const struct library *library);

/* Whether its name is that of an OpenCL loader. */
bool library_is_loader(const struct library *library);

/* The name that it gives itself, or NULL. */
const char *library_soname(const struct library *library);

/* Whether another library names it as a dependency. */
bool library_is_needed(const struct library *library);

/* The name of the `index`th library, on the heap. NULL past the last. */
char *library_name(size_t index);

/* A symbol as the loaded library `name` sees it. NULL if there is none, or the library is a copy of ours. */
void *library_symbol(const char *name, const char *symbol);

/* How many libraries were ever loaded, and unloaded. */
struct library_counts {
    unsigned long long loaded, unloaded;
} libraries_count(void);

/* Keeps the library that holds `address` loaded for good. */
void pin_library(const void *address);
