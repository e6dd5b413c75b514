#include "cli/commands/inspect/examine.h"

#include "cli/commands/inspect/findings/judge.h"
#include "cli/commands/inspect/limits/limits.h"
#include "cli/commands/inspect/limits/roofline.h"
#include "cli/commands/inspect/lines/count.h"
#include "cli/commands/inspect/measure/baseline.h"
#include "cli/commands/inspect/measure/local_trials.h"
#include "cli/commands/inspect/measure/option_trials.h"
#include "cli/commands/inspect/measure/race.h"
#include "cli/common/cli.h"

#include <math.h>

/* The fewest launches in which any trial can be judged. */
enum { FEWEST_TRIAL_LAUNCHES = 20 };

/* Gives the next step a share of what is left of the span. */
static void begin_step(struct progress_span *span, double share)
{
    double end = span->from + share * (span->to - span->from);
    set_progress_span((struct progress_span){span->from, end});
    span->from = end;
}

static struct inspection describe_saved(const struct clkernel *saved)
{
    struct inspection inspection = inspection_new();
    struct range range = saved_range(saved);
    inspection.name = needed(text_copy(saved->name));
    inspection.global_size = range.global;
    inspection.local_size = range.local;
    inspection.working_set_bytes = 0;
    list_each(entry, &saved->memory)
        inspection.working_set_bytes += memory_is_view(entry) ? 0 : entry->size_bytes;
    return inspection;
}

static bool is_far_from(int64_t a_ns, int64_t b_ns)
{
    return max64(a_ns, b_ns) / 2 > min64(a_ns, b_ns) + 10 * MICROSECOND;
}

static void compare_with_program(const struct subject *subject, struct inspection *inspection)
{
    const struct clkernel *saved = subject->saved;
    inspection->launches = saved->launches;
    inspection->total_time_ns = saved->total_ns;
    if (inspection->problem || subject->settings->device || saved->launches < 1 || saved->total_ns <= 0)
        return;
    int64_t mean_ns = saved->total_ns / saved->launches;
    if (is_far_from(mean_ns, inspection->time_ns))
        inspection_note(inspection,
                        "In the program a launch took %s on average. Its other launches may do other work, or find "
                        "the caches and the device in another state.",
                        label_duration(mean_ns).text);
}

static void run_trials(const struct subject *subject, struct inspection *inspection, struct progress_span *span)
{
    int64_t budget_ns = subject->settings->trial_time_ns, began_ns = read_clock_ns(CLOCK_MONOTONIC);
    if (!budget_ns || inspection->repeatable != ANSWER_YES)
        return;
    if (inspection->time_ns > budget_ns / FEWEST_TRIAL_LAUNCHES) {
        inspection_note(inspection, "No trials were run, since they need a --trial-time of %s or more for this kernel.",
                        label_duration(FEWEST_TRIAL_LAUNCHES * inspection->time_ns).text);
        return;
    }
    begin_step(span, 0.7);
    try_local_sizes(subject, inspection, budget_ns / 10 * 7);
    begin_step(span, 1);
    try_options(subject, inspection, min64(budget_ns - (read_clock_ns(CLOCK_MONOTONIC) - began_ns), budget_ns / 2));
}

/* Each race has timed the original again, at another moment, so one disturbance need not decide its time. */
static void pool_times(struct inspection *inspection)
{
    struct timings timings = {1, {inspection->time_ns}};
    list_each(trial, &inspection->trials)
        if (isfinite(trial->speedup))
            timings.ns[timings.count++] = trial->time_ns + saving_of(trial);
    inspection->time_ns = median_ns(&timings);
}

static void analyse(const struct subject *subject, struct inspection *inspection, struct progress_span *span)
{
    begin_step(span, 0.1);
    find_common_limits(subject, inspection);
    begin_step(span, 0.3);
    count_lines(subject->saved, inspection);
    begin_step(span, 0.1);
    find_kernel_limits(subject, inspection);
    judge_lines(inspection);
    run_trials(subject, inspection, span);
    pool_times(inspection);
    place_on_roofline(inspection);
}

static void print_log(const char *log)
{
    hide_progress();
    for (char *copy = needed(strdup(log)), *line; (line = strsep(&copy, "\n"));) {
        char *safe = needed(text_escape(line));
        if (*safe)
            fprintf(stderr, "%s\n", safe);
        free(safe);
    }
}

static void examine_edit(const struct subject *subject, struct clkernel *edited, struct inspected_kernel *kernel,
                         struct progress_span *span)
{
    char *log = NULL;
    begin_step(span, 0.25);
    char *problem = edit_compare(subject, edited, &kernel->original, &log);
    if (problem && log)
        print_log(log);
    if (problem)
        fail("the edit cannot be timed: %s", problem);
    /* Advice on a kernel that is wrong would be in the way. */
    if (kernel->original.edit.same_result == ANSWER_NO)
        return;
    struct subject edited_subject = {edited, subject->settings, subject->stale_outputs};
    kernel->edited = describe_saved(edited);
    begin_step(span, 0.1);
    measure_baseline(&edited_subject, &kernel->edited);
    if (kernel->edited.problem)
        return;
    /* What it had to say of its outputs has been said of the edit, and more exactly. */
    text_list_free(&kernel->edited.notes);
    kernel->edited.time_ns = kernel->original.edit.time_ns;
    analyse(&edited_subject, &kernel->edited, span);
}

struct inspected_kernel examine(const struct clkernel *saved, const struct edit *edit,
                                const struct measure_settings *settings, struct progress_span span)
{
    struct subject subject = {saved, settings};
    struct clkernel edited = edit ? edit_apply(saved, edit) : *saved;
    struct inspected_kernel kernel = {describe_saved(saved)};
    begin_step(&span, 0.1);
    measure_baseline(&subject, &kernel.original);
    compare_with_program(&subject, &kernel.original);
    if (kernel.original.problem)
        return kernel;
    begin_step(&span, 0.03);
    if (edit || settings->trial_time_ns)
        find_stale_outputs(&subject, &kernel.original);
    if (edit)
        examine_edit(&subject, &edited, &kernel, &span);
    else
        analyse(&subject, &kernel.original, &span);
    list_free(&subject.stale_outputs);
    return kernel;
}
