#include "exporters/text/text_tables.h"

#include "core/base/real.h"
#include "core/base/text.h"
#include "core/format/facts.h"
#include "exporters/common/host_wording.h"
#include "exporters/common/site_wording.h"
#include "exporters/common/wording.h"

#include <fnmatch.h>
#include <inttypes.h>

enum { NAMESAKES = 64 };

struct entry {
    const void *row;
    const char *name;
    int64_t key;
};

struct selection {
    LIST(struct entry) entries;
    size_t omitted;
};

bool text_matches(const char *name, const char *filter)
{
    return !filter || (name && (strcasestr(name, filter) || !fnmatch(filter, name, FNM_CASEFOLD)));
}

struct label label_sizes(const struct sizes *sizes)
{
    struct label label = label_text("-");
    for (int64_t i = 0; i < sizes->count && i < 3; i++)
        label = label_text("%s%s%" PRId64, i ? label.text : "", i ? "x" : "", sizes->values[i]);
    return label;
}

struct label label_total(const struct stats *time, int64_t estimated_total_ns)
{
    if (estimated_total_ns != UNMEASURED)
        return label_text("~%s", label_duration(estimated_total_ns).text);
    return label_duration(time->count ? time->total : UNMEASURED);
}

static struct label label_percentile(const struct stats *time, int percent)
{
    return label_duration(stats_percentile(time, percent));
}

static struct label label_mean(const struct stats *time)
{
    return label_duration(time->count ? round64(stats_mean(time)) : UNMEASURED);
}

static struct label label_if_any(int64_t count)
{
    return label_count(count ? count : UNMEASURED);
}

static struct label label_if_spent(int64_t time_ns)
{
    return label_duration(time_ns ? time_ns : UNMEASURED);
}

static int compare_entries(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    return a->key != b->key ? compare64(b->key, a->key) : text_compare(a->name, b->name);
}

static void offer(struct selection *selection, const struct text_view *view, struct entry entry, int64_t count,
                  const struct stats *time)
{
    int64_t keys[] = {[SORT_TOTAL] = entry.key,
                      [SORT_COUNT] = count,
                      [SORT_MEAN] = round64(stats_mean(time)),
                      [SORT_MAX] = time->max,
                      [SORT_NAME] = 0};
    entry.key = keys[view->sort];
    struct entry *added = text_matches(entry.name, view->filter) ? list_push(&selection->entries) : NULL;
    if (added)
        *added = entry;
}

/* Filters, sorts and cuts a list of rows that each have a name, a count and times. */
#define SELECT(selection, list, view, brief_rows)                                                                      \
    do {                                                                                                               \
        list_each(row, list)                                                                                           \
            offer(selection, view, (struct entry){row, row->name, total_ns_of(row)}, row->count, &row->time_ns);       \
        cut(selection, (view)->brief ? (brief_rows) : (view)->top);                                                    \
    } while (0)

static void cut(struct selection *selection, size_t most)
{
    list_sort(&selection->entries, compare_entries);
    selection->omitted = most && selection->entries.count > most ? selection->entries.count - most : 0;
    selection->entries.count -= selection->omitted;
}

static void finish(const struct screen *screen, const struct text_view *view, row_list *rows,
                   struct selection *selection)
{
    if (selection->omitted && rows->count)
        snprintf(rows->items[0].suffix, sizeof rows->items[0].suffix, " (%zu of %zu)", selection->entries.count,
                 selection->entries.count + selection->omitted);
    if (rows->count > 1 && !view->brief)
        fputc('\n', screen->out);
    table_print(screen, rows);
    list_free(&selection->entries);
}

static int compare_namesakes(const void *first, const void *second)
{
    return text_compare(((const struct entry *)first)->name, ((const struct entry *)second)->name);
}

/* Adds to a kernel's name only what tells it from its namesakes. `by_name` holds all kernels, sorted. */
static void tell_apart(const struct selection *by_name, const struct operation *kernel, struct table_row *row)
{
    bool devices = false, builds = false, options = false;
    const struct entry key = {kernel, display_name(kernel)}, *first = by_name->entries.items,
                       *last = list_last(&by_name->entries);
    const struct entry *at = last ? bsearch(&key, first, by_name->entries.count, sizeof key, compare_namesakes) : NULL;
    for (int i = 0; at && at > first && i < NAMESAKES && !compare_namesakes(at - 1, &key); i++)
        at--;
    for (int i = 0; at && at <= last && i < 2 * NAMESAKES && !compare_namesakes(at, &key); at++, i++) {
        const struct operation *other = at->row;
        devices |= other->device != kernel->device;
        builds |= other != kernel && other->device == kernel->device;
        options |= other->device == kernel->device &&
                   text_compare(other->metadata.build_options, kernel->metadata.build_options);
    }
    char *end = row->suffix;
    if (devices)
        end += sprintf(end, " @%d", (int)kernel->device);
    uint64_t build = hash_text(hash_text(0, kernel->metadata.source_hash), kernel->metadata.build_options);
    if (builds)
        sprintf(end, " #%04x", (unsigned)(build & 0xffff));
    row->name = options && kernel->metadata.build_options && *kernel->metadata.build_options
                    ? text_format("%s [%s]", display_name(kernel), kernel->metadata.build_options)
                    : text_copy(display_name(kernel));
}

static void print_kernels(const struct screen *screen, const struct profile *profile, const struct text_view *view)
{
    struct selection selection = {0};
    row_list rows = {0};
    int64_t all_ns = 0;
    list_each(kernel, &profile->kernels)
        all_ns += total_ns_of(kernel);
    list_each(kernel, &profile->kernels)
        offer(&selection, view, (struct entry){kernel, display_name(kernel), total_ns_of(kernel)}, kernel->count,
              &kernel->time_ns);
    cut(&selection, view->brief ? 5 : view->top);
    struct selection by_name = {0};
    list_each(kernel, &profile->kernels)
        offer(&by_name, &(struct text_view){0}, (struct entry){kernel, display_name(kernel)}, 0, &kernel->time_ns);
    list_sort(&by_name.entries, compare_namesakes);
    table_head(&rows, (const char *[]){"Kernels", "count", "replayed", "failed", "total", "share", "mean", "median",
                                       "p99", NULL});
    list_each(entry, &selection.entries) {
        const struct operation *kernel = entry->row;
        const struct stats *time = &kernel->time_ns;
        struct table_row row = {.cells = {label_count(kernel->count), label_if_any(kernel->replayed),
                                          label_if_any(kernel->failed), label_total(time, kernel->estimated_total_ns),
                                          label_share(time->count ? ratio(total_ns_of(kernel), all_ns) : NAN),
                                          label_mean(time), label_percentile(time, 50), label_percentile(time, 99)}};
        tell_apart(&by_name, kernel, &row);
        table_add(&rows, row);
    }
    list_free(&by_name.entries);
    finish(screen, view, &rows, &selection);
}

static void print_commands(const struct screen *screen, const struct profile *profile, const struct text_view *view,
                           const char *heading, const operation_list *list)
{
    static const char *const directions[] = {"", " to device", " to host", " on device"};
    struct selection selection = {0};
    row_list rows = {0};
    SELECT(&selection, list, view, 3);
    table_head(&rows, (const char *[]){heading, "count", "failed", "total", "mean", "bytes", "rate", NULL});
    list_each(entry, &selection.entries) {
        const struct operation *command = entry->row;
        bool moves = command->kind == KIND_TRANSFER;
        struct table_row row = {
            text_format("%s%s", command->name, directions[command->direction]),
            .cells = {label_count(command->count), label_if_any(command->failed),
                      label_total(&command->time_ns, command->estimated_total_ns), label_mean(&command->time_ns),
                      label_size(moves ? command->bytes : UNMEASURED),
                      command->zero_copy ? label_text("zero-copy")
                                         : label_byte_rate(moves ? command->bytes_per_second : NAN)}};
        if (profile->devices.count > 1)
            sprintf(row.suffix, " @%d", (int)command->device);
        table_add(&rows, row);
    }
    finish(screen, view, &rows, &selection);
}

static void print_api(const struct screen *screen, const struct profile *profile, const struct text_view *view)
{
    struct selection selection = {0};
    row_list rows = {0};
    SELECT(&selection, &profile->api, view, 3);
    table_head(&rows, (const char *[]){"API calls", "count", "errors", "total", "mean", "max", NULL});
    list_each(entry, &selection.entries) {
        const struct api_row *api = entry->row;
        table_add(&rows, (struct table_row){
                             text_copy(api->name),
                             .cells = {label_count(api->count), label_if_any(api->errors),
                                       label_total(&api->time_ns, api->estimated_total_ns), label_mean(&api->time_ns),
                                       label_duration(api->time_ns.count ? api->time_ns.max : UNMEASURED)}});
    }
    finish(screen, view, &rows, &selection);
}

static bool has_match(const struct scope *scope, const char *filter)
{
    bool found = text_matches(scope->name, filter);
    list_each(child, &scope->children)
        found = found || has_match(child, filter);
    return found;
}

static void add_scopes(row_list *rows, const scope_list *scopes, const struct text_view *view, int depth, bool of_tree)
{
    struct text_view unfiltered = *view;
    unfiltered.filter = NULL;
    struct selection selection = {0};
    SELECT(&selection, scopes, &unfiltered, 2);
    list_each(entry, &selection.entries) {
        const struct scope *scope = entry->row;
        if (!has_match(scope, view->filter) || (view->brief && rows->count > 3))
            continue;
        table_add(
            rows,
            (struct table_row){
                text_format("%*s%s", 2 * (int)min64(depth, 12), "", scope->name),
                .cells = {label_count(scope->count), label_total(&scope->time_ns, scope->estimated_total_ns),
                          label_duration(of_tree ? scope->self_ns : UNMEASURED), label_percentile(&scope->time_ns, 50),
                          label_percentile(&scope->time_ns, 99),
                          label_duration(of_tree ? scope->device_ns : UNMEASURED),
                          label_count(of_tree ? scope->launches : UNMEASURED),
                          label_size(of_tree && scope->transferred_bytes ? scope->transferred_bytes : UNMEASURED)}});
        add_scopes(rows, &scope->children, text_matches(scope->name, view->filter) ? &unfiltered : view, depth + 1,
                   of_tree);
    }
    list_free(&selection.entries);
}

static void print_scopes(const struct screen *screen, const struct text_view *view, const scope_list *scopes,
                         bool of_tree)
{
    row_list rows = {0};
    table_head(&rows, (const char *[]){of_tree ? "Scopes" : "Timers", "count", "total", "self", "median", "p99",
                                       "device", "launches", "moved", NULL});
    add_scopes(&rows, scopes, view, 0, of_tree);
    finish(screen, view, &rows, &(struct selection){0});
}

static void print_sites(const struct screen *screen, const struct profile *profile, const struct text_view *view)
{
    struct selection selection = {0};
    row_list rows = {0};
    site_list sites = join_alike_sites(profile);
    list_each(site, &sites)
        offer(&selection, view, (struct entry){site, site->location, site->host_ns + max64(site->device_ns, 0)},
              site->count, &(struct stats){0});
    cut(&selection, view->top ? view->top : 10);
    table_head(&rows, (const char *[]){"Call sites", "call", "count", "host", "device", NULL});
    struct site_set listed = {0};
    list_each(entry, &selection.entries)
        site_set_add(&listed, entry->row);
    list_each(entry, &selection.entries) {
        const struct site *site = entry->row;
        table_add(&rows, (struct table_row){describe_site(&listed, site),
                                            .cells = {label_text("%.26s", site->call ? site->call : "-"),
                                                      label_count(site->count), label_duration(site->host_ns),
                                                      label_if_spent(site->device_ns)}});
    }
    site_set_free(&listed);
    list_free(&sites);
    finish(screen, view, &rows, &selection);
}

/* Its key keeps the profile's order, which is by idle time and then by all time. */
static void print_host_functions(const struct screen *screen, const struct profile *profile,
                                 const struct text_view *view)
{
    struct selection selection = {0};
    row_list rows = {0};
    list_each(function, &profile->stacks.functions)
        if (view->filter || is_worth_listing(function))
            offer(&selection,
                  &(struct text_view){.sort = view->sort == SORT_NAME ? SORT_NAME : SORT_TOTAL, .filter = view->filter},
                  (struct entry){function, function->function, profile->stacks.functions.items - function}, 0,
                  &(struct stats){0});
    cut(&selection, view->top ? view->top : 10);
    table_head(&rows, (const char *[]){"Host functions", "device idle", "self", "start-up", "all time", "self", NULL});
    list_each(entry, &selection.entries) {
        const struct host_function *function = entry->row;
        table_add(&rows,
                  (struct table_row){
                      describe_host_function(function),
                      .cells = {label_if_spent(function->time_ns[SAMPLED_IDLE]), label_if_spent(function->self_idle_ns),
                                label_if_spent(function->time_ns[SAMPLED_STARTUP]),
                                label_if_spent(function->time_ns[SAMPLED_TOTAL]), label_if_spent(function->self_ns)}});
    }
    finish(screen, view, &rows, &selection);
}

void text_tables(const struct screen *screen, const struct profile *profile, const struct text_view *view)
{
    print_kernels(screen, profile, view);
    print_commands(screen, profile, view, "Transfers", &profile->transfers);
    if (!view->brief)
        print_commands(screen, profile, view, "Other commands", &profile->other_commands);
    print_api(screen, profile, view);
    print_scopes(screen, view, &profile->scopes, true);
    if (view->brief)
        return;
    print_scopes(screen, view, &profile->timers, false);
    print_host_functions(screen, profile, view);
    print_sites(screen, profile, view);
}
