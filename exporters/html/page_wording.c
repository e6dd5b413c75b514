#include "exporters/html/page_wording.h"

#include "exporters/common/host_wording.h"
#include "exporters/common/kernel_wording.h"
#include "exporters/common/run_wording.h"
#include "exporters/common/site_wording.h"
#include "exporters/common/wording.h"
#include "exporters/html/page.h"

/* The page's table of what was unfinished has the others. */
enum { LISTED_BLOCKED_CALLS = 4 };

/* Frees the list. */
static void take_texts(struct page_data *data, const char *key, text_list texts)
{
    page_open(data, key, "[");
    list_each(text, &texts)
        page_add_text(data, NULL, *text);
    page_close(data, "]");
    text_list_free(&texts);
}

static void add_device(struct page_data *data, const struct profile *profile, const struct device *device)
{
    page_open(data, NULL, "{");
    page_add_number(data, "was_used", was_given_commands(profile, device));
    page_take_text(data, "hidden_transfers", describe_hidden_transfers(device));
    page_take_text(data, "clock", describe_clock(device));
    page_open(data, "gaps", "{");
    for (int cause = 0; cause < IDLE_CAUSES; cause++)
        take_texts(data, idle_cause_names[cause], describe_idle_gaps(profile, device, cause));
    page_close(data, "}}");
}

static void add_histogram(struct page_data *data, const char *key, const struct stats *time)
{
    struct histogram histogram = histogram_of(time, PAGE_HISTOGRAM_BARS);
    page_open(data, key, "[");
    list_each(bar, &histogram.bars) {
        page_open(data, NULL, "[");
        page_add_number(data, NULL, bar->from_ns);
        page_add_number(data, NULL, bar->to_ns);
        page_add_number(data, NULL, bar->count);
        page_close(data, "]");
    }
    page_close(data, "]");
    list_free(&histogram.bars);
}

static void add_kernel(struct page_data *data, const struct profile *profile, const struct operation *kernel)
{
    page_open(data, NULL, "{");
    take_texts(data, "launches", describe_launches(profile, kernel));
    take_texts(data, "behaviour", describe_behaviour(kernel));
    page_open(data, "errors", "[");
    list_each(error, &kernel->errors)
        page_take_text(data, NULL, describe_error(error));
    page_close(data, "]");
    page_add_text(data, "trend", label_trend(kernel->trend).text);
    page_open(data, "shape_trends", "[");
    list_each(shape, &kernel->shapes)
        page_add_text(data, NULL, label_trend(shape->trend).text);
    page_close(data, "]");
    add_histogram(data, "run_bars", &kernel->time_ns);
    add_histogram(data, "wait_bars", &kernel->wait_ns);
    page_close(data, "}");
}

/* Pairs of a site's id and its description. */
static void add_sites(struct page_data *data, const struct profile *profile)
{
    struct site_set all = {0};
    list_each(site, &profile->sites)
        site_set_add(&all, site);
    page_open(data, "sites", "[");
    list_each(site, &profile->sites) {
        page_open(data, NULL, "[");
        page_add_number(data, NULL, site->id);
        page_take_text(data, NULL, describe_site(&all, site));
        page_close(data, "]");
    }
    page_close(data, "]");
    site_set_free(&all);
}

/* Pairs of an index in `host_functions` and its description, for those that the table lists. */
static void add_host_functions(struct page_data *data, const struct profile *profile)
{
    page_open(data, "host_functions", "[");
    list_each(function, &profile->stacks.functions) {
        if (!is_worth_listing(function))
            continue;
        page_open(data, NULL, "[");
        page_add_number(data, NULL, function - profile->stacks.functions.items);
        page_take_text(data, NULL, describe_host_function(function));
        page_close(data, "]");
    }
    page_close(data, "]");
    take_texts(data, "long_startup", describe_long_startup(profile));
}

const char *page_print_wording(const struct profile *profile, FILE *out)
{
    struct page_data data;
    page_data_start(&data, out);
    page_open(&data, NULL, "{");
    page_add_units(&data);
    page_take_text(&data, "state", describe_state(profile));
    page_take_text(&data, "wall_time", describe_wall_time(profile));
    page_take_text(&data, "sums", describe_sums(profile));
    page_take_text(&data, "memory", describe_memory(&profile->memory));
    page_take_text(&data, "imbalance", describe_imbalance(profile));
    page_take_text(&data, "threads", describe_threads(profile));
    page_take_text(&data, "inspect_command", describe_inspect_command(profile));
    page_add_text(&data, "in_flight", in_flight_heading(profile));
    take_texts(&data, "caveats", describe_caveats(profile, LISTED_BLOCKED_CALLS));
    page_add_number(&data, "window_start_ns", window_start_ns(profile));
    page_add_number(&data, "lines_per_gap", LINES_PER_GAP);
    page_open(&data, "idle_causes", "{");
    for (int cause = 0; cause < IDLE_CAUSES; cause++)
        page_add_text(&data, idle_cause_names[cause], idle_cause_labels[cause]);
    page_close(&data, "}");
    page_open(&data, "devices", "[");
    list_each(device, &profile->devices)
        add_device(&data, profile, device);
    page_close(&data, "]");
    page_open(&data, "kernels", "[");
    list_each(kernel, &profile->kernels)
        add_kernel(&data, profile, kernel);
    page_close(&data, "]");
    add_sites(&data, profile);
    add_host_functions(&data, profile);
    page_close(&data, "}");
    return page_data_finish(&data);
}
