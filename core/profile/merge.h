/* Merges the profiles of several processes into one, by the rules in their layouts. One thread. */
#pragma once

#include "core/profile/profile.h"

/* Moves `from`, which it frees, into `into`, which may be all zeros. False if memory is short. */
bool profile_merge(struct profile *into, struct profile *from);

/* After the last merge: restores every order and limit, and derives anew. The caller diagnoses it. */
void profile_merge_finish(struct profile *profile);

/*
 * Merges many profiles in pairs of equal size, and in the order in which they come. Each merge looks at all the rows of
 * both sides, so merging into one growing profile takes quadratic time where each rank has kernels of its own. All
 * zeros is empty.
 */
struct merger {
    uint32_t added;
    struct profile parts[32]; /* one for each bit that is set in `added`, the largest first */
};

/* Moves `profile` in, and leaves it all zeros. False if memory is short. */
bool merger_add(struct merger *merger, struct profile *profile);

/* Moves all that was added into a zeroed profile. False if memory is short. */
bool merger_take(struct merger *merger, struct profile *profile);
