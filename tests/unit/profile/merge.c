#include "core/profile/merge.h"

#include "core/base/text.h"

#include <criterion/criterion.h>

enum { LISTED_EVENTS = 3 };

/* It starts a nanosecond before the rank before it, and has one event, a kernel that all share and one of its own. */
static struct profile profile_of_rank(int rank)
{
    struct profile profile = {.session = {.start_time = 1000 - rank, .options.max_events = LISTED_EVENTS}};
    cr_assert(list_add(&profile.processes, {.pid = rank}));
    cr_assert(list_add(&profile.events, {text_copy("launch"), .pid = rank}));
    cr_assert(list_add(&profile.kernels, {text_copy("shared"), .count = rank}));
    cr_assert(list_add(&profile.kernels, {text_format("own%d", rank), .count = 1}));
    return profile;
}

Test(merge, any_number_of_profiles_merge_in_the_order_in_which_they_came)
{
    for (int ranks = 2; ranks <= 40; ranks++) {
        struct merger merger = {0};
        struct profile merged = {0};
        for (int rank = 0; rank < ranks; rank++) {
            struct profile one = profile_of_rank(rank);
            cr_assert(merger_add(&merger, &one));
        }
        cr_assert(merger_take(&merger, &merged));
        cr_assert_eq(merged.processes.count, (size_t)ranks);
        for (int rank = 0; rank < ranks; rank++)
            cr_assert_eq(merged.processes.items[rank].pid, rank);
        cr_assert_eq(merged.kernels.count, (size_t)ranks + 1);
        cr_assert_eq(merged.kernels.items[0].count, ranks * (ranks - 1) / 2);

        profile_merge_finish(&merged);
        cr_assert_eq((int64_t)merged.events.count, min64(ranks, LISTED_EVENTS));
        cr_assert_eq((int64_t)merged.events.count + merged.events_omitted, ranks);
        list_each(event, &merged.events) {
            cr_assert_eq(event->call_ns, event - merged.events.items);
            cr_assert_eq(event->pid, ranks - 1 - event->call_ns);
        }
        profile_free(&merged);
    }
}
