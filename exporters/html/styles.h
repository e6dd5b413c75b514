/*
 * What many slices of the page's timeline have in common, stored once. All zeros is empty. One thread.
 *
 * A name is a text and its kind, such as "kernel" or "scope", and has one colour. A style is a name with all else that
 * repeats from slice to slice, such as the call site and the work size.
 */
#pragma once

#include "exporters/html/page.h"
#include "exporters/timeline/timeline.h"

#include "core/base/hash_map.h"

struct style {
    int64_t name, site; /* `site` is UNMEASURED if there is none */
    bool is_open;       /* it had not ended when its process did */

    /* Commands */
    bool is_command;
    int64_t kernel; /* its index in the profile, or -1 */
    int64_t scope;  /* a name, or -1 */
    int64_t thread, status, error;
    struct sizes global, local;
};

struct name {
    char *text;
    const char *kind;
};

struct styles {
    LIST(struct style) all;
    LIST(struct name) names;
    struct hash_map by_address; /* the walk's texts stay where they are until the next process */
    struct hash_map names_by_text;
    struct hash_map kernels_by_name, kernels_by_build; /* to their indexes in the profile */
};

/* Each of these gives an index in `all`, or -1 if memory is short. */
int64_t style_of_command(struct styles *styles, const struct profile *profile, const struct timeline_command *command);
int64_t style_of_slice(struct styles *styles, const struct timeline_slice *slice);
int64_t style_of_idle(struct styles *styles, enum idle_cause cause);

void styles_end_process(struct styles *styles);

/* The index in the profile of the device that a process numbers and names so, or -1. */
int64_t device_index(const struct profile *profile, int64_t id, const char *name);

/* Adds the members `names` and `styles`, and frees everything. */
void styles_print_and_free(struct styles *styles, struct page_data *data);
