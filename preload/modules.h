/* The libraries that are loaded in this process. Any thread. */
#pragma once

#include "core/base.h"

struct module_place {
    bool is_program; /* in a file that is neither ours nor an OpenCL loader */
    const char *name;
    uintptr_t base;
    int64_t offset;
    char build_id[41];
};

struct module_place module_find(const void *address);

/* The module's id, which is recorded the first time. 0 if it cannot be. Needs the tables' lock. */
int32_t module_define(const struct module_place *place);

/* The name of the `index`th library, on the heap. NULL past the last. */
char *module_name(size_t index);

/* A symbol as the loaded library `name` sees it. NULL if there is none, or the library is a copy of ours. */
void *module_symbol(const char *name, const char *symbol);

/* How many libraries were ever loaded. */
unsigned long long modules_loaded(void);

/* Whether an OpenCL driver is among those after the first few. Opens nothing, so it is safe after destructors. */
bool modules_have_driver(unsigned long long skipped);

void modules_forget(void);
