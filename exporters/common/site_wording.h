/* Names a call site so that it can be told from others. Any thread. */
#pragma once

#include "core/base/hash_map.h"
#include "core/profile/profile.h"

typedef LIST(struct site) site_list;

/*
 * The sites that made calls, with those that read alike added up: the copies of one line that a compiler made, or the
 * ways through a library from one line of Python. The rows share the profile's texts, so free only the list.
 */
site_list join_alike_sites(const struct profile *profile);

/* The sites that are listed together, and so must be told apart. All zeros is empty. */
struct site_set {
    struct hash_map sharers; /* for each way that a site can begin, how many beyond the first begin so */
};

void site_set_add(struct site_set *set, const struct site *site);
void site_set_free(struct site_set *set);

/*
 * The location of one of the set, on the heap. Where others have the same location and call, also the callers at which
 * they part.
 */
char *describe_site(const struct site_set *set, const struct site *site);
