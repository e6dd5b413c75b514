/*
 * The union of time intervals that arrive in any order, in bounded memory. One thread at a time.
 *
 * Old intervals are pooled, keeping only how much of the pool they cover. That loses nothing unless a much later
 * arrival reaches partway into a pool, and then the doubt is kept.
 */
#pragma once

#include "core/fields.h"

struct span {
    int64_t start_ns, end_ns;
    int64_t idle_ns;  /* how much of it is not known to be covered */
    int64_t doubt_ns; /* how much of idle_ns may be covered after all */
};

/* All zeros is empty. */
struct spans {
    LIST(struct span) settled; /* sorted and disjoint */
    LIST(struct span) fresh;
    bool shuffled; /* `fresh` is not sorted */
};

extern const struct layout spans_layout;

/* False if memory is short. */
bool spans_add(struct spans *spans, int64_t start_ns, int64_t end_ns);

/* The time that is surely covered. Up to `*doubt_ns` more may be. UNMEASURED if memory is short. */
int64_t spans_total(struct spans *spans, int64_t *doubt_ns);
