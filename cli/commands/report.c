/* clprof report */
#include "cli/common/cli.h"
#include "cli/common/load.h"
#include "cli/common/progress.h"
#include "exporters/common/job.h"
#include "exporters/text/text.h"

#include <unistd.h>

enum { FORMAT, SORT, FILTER, TOP, KERNEL, FROM, TO, LAST, WATCH, FLAG_COUNT };

static const struct flag flags[FLAG_COUNT] = {
    {"format", 0, "text|json", "The default is text."},
    {"sort", 's', "total|count|mean|max|name", "What the tables are ordered by. The default is total."},
    {"filter", 'f', "TEXT",
     "Show only rows whose name holds this text or matches it as a glob pattern, in either case."},
    {"top", 'n', "COUNT", "Show only so many rows of each table."},
    {"kernel", 'k', "NAME", "Show one kernel in detail, with its histogram, work sizes and anomalies."},
    WINDOW_FLAGS,
    {"watch", 0, "[=INTERVAL]",
     "Show a running process's summary again every second, or every INTERVAL, until it ends."},
};

/* JSON gets the same filter as text. Its order is the profile's. */
static void drop_unmatched(const struct layout *layout, struct list *rows, const struct text_view *view)
{
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        char *row = rows->items + i * layout->size;
        bool matches = text_matches(*(char **)row, view->filter) ||
                       (layout == &kernel_layout && text_matches(display_name((void *)row), view->filter));
        if (matches && (!view->top || kept < view->top))
            memmove(rows->items + kept++ * layout->size, row, layout->size);
        else
            fields_free(layout, row);
    }
    rows->count = kept;
}

static void print(struct profile *profile, const char *const *values, struct text_view view, bool as_json)
{
    struct screen screen = screen_of(stdout);
    if (as_json) {
        view.filter = values[KERNEL] ? values[KERNEL] : view.filter;
        drop_unmatched(&kernel_layout, (struct list *)&profile->kernels, &view);
        drop_unmatched(&transfer_layout, (struct list *)&profile->transfers, &view);
        drop_unmatched(&other_layout, (struct list *)&profile->other_commands, &view);
        drop_unmatched(&api_layout, (struct list *)&profile->api, &view);
        if (export_json(&(struct export_job){profile}, stdout))
            fail("out of memory");
    } else if (!values[KERNEL]) {
        text_report(&screen, profile, &view);
    } else if (!text_kernel_detail(&screen, profile, values[KERNEL]) && !(values[WATCH] && profile->capture.running)) {
        fail("no kernel matches \"%s\"; \"clprof report\" without --kernel lists them", values[KERNEL]);
    }
}

static int report(int argc, char **argv)
{
    const char *values[FLAG_COUNT] = {0};
    int first = parse_flags(&report_command, argc, argv, flags, FLAG_COUNT, values, false);
    bool as_json = choose(&flags[FORMAT], values[FORMAT]);
    struct text_view view = {.sort = (enum sort_key)choose(&flags[SORT], values[SORT]), .filter = values[FILTER]};
    int64_t top = 0, interval_ns = SECOND;
    if (values[TOP] && (!parse_count(values[TOP], &top) || !top))
        fail("--top takes a whole number from 1, not \"%s\"", values[TOP]);
    view.top = (size_t)top;
    if (values[WATCH] && *values[WATCH] &&
        (!parse_duration(values[WATCH], &interval_ns) || interval_ns < 10 * MILLISECOND))
        fail("--watch takes a time of 10ms or more with its unit, such as 500ms, not \"%s\"", values[WATCH]);
    struct window window = parse_window(values[FROM], values[TO], values[LAST]);
    if (first == argc)
        fail("report needs a profile, a capture or a folder of them; see \"clprof report --help\"");

    for (int round = 0;; round++) {
        struct sources sources = {.quiet = round > 0, .may_skip_events = !as_json};
        struct profile profile = {0};
        load_merged(argv + first, argc - first, window, &sources, &profile);
        hide_progress();
        bool goes_on = values[WATCH] && profile.capture.running && sources.captures.count;
        if (values[WATCH] && !as_json)
            fputs(isatty(STDOUT_FILENO) ? "\33[H\33[2J" : round ? "\n" : "", stdout);
        view.brief = goes_on && !view.top;
        print(&profile, values, view, as_json);
        profile_free(&profile);
        sources_free(&sources);
        if (!goes_on || fflush(stdout))
            return 0;
        sleep_ns(interval_ns);
    }
}

const struct subcommand report_command = {
    "report", "[options] FILE...", "Print a profile",
    "Prints where the time went and why. FILE is a profile (.json), a capture (.clprof) or a folder of\n"
    "them. A capture may be of a process that crashed or is still running. Several files merge into one\n"
    "profile, with a row per process.",
    report};
