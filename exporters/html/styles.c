#include "exporters/html/styles.h"

#include "core/base/hash.h"
#include "core/base/text.h"

/* Past this many, a command's style has only its name, its kernel and its outcome. */
enum { MOST_STYLES = 50000 };

static int64_t name_index(struct styles *styles, const char *text, const char *kind)
{
    int64_t *index = hash_map_at(&styles->names_by_text, hash_text(hash_text(0, kind), text));
    if (index && *index < 0 && list_add(&styles->names, {text_copy(or_unknown(text)), kind}))
        *index = (int64_t)styles->names.count - 1;
    return index ? *index : -1;
}

static int64_t add_style(struct styles *styles, struct style style)
{
    return style.name >= 0 && list_add(&styles->all, style) ? (int64_t)styles->all.count - 1 : -1;
}

static int64_t *index_by_address(struct styles *styles, const uint64_t *words, size_t count)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = hash_word(hash, words[i]);
    return hash_map_at(&styles->by_address, hash);
}

int64_t device_index(const struct profile *profile, int64_t id, const char *name)
{
    /* Merging gives devices new ids, but the ranks of a job nearly always number theirs alike. */
    const struct device *found = NULL;
    list_each(device, &profile->devices)
        if (!text_compare(device->name, name) && (!found || device->id == id))
            found = device;
    return found ? found - profile->devices.items : -1;
}

enum { ANY_DEVICE = -1, SEVERAL_KERNELS = -2 };

static uint64_t key_of_name(const char *name, int64_t device)
{
    return hash_text(hash_word(0, (uint64_t)device), name);
}

static uint64_t key_of_build(uint64_t name_key, const char *source_hash, const char *build_options)
{
    /* Options that are not known differ from none. */
    return hash_text(hash_text(hash_word(name_key, !build_options), source_hash), build_options);
}

static void index_kernel(struct styles *styles, const struct operation *kernel, int64_t index, int64_t device)
{
    uint64_t key = key_of_name(kernel->name, device);
    int64_t *only = hash_map_at(&styles->kernels_by_name, key);
    if (only)
        *only = *only == -1 ? index : SEVERAL_KERNELS;
    int64_t *first = hash_map_at(&styles->kernels_by_build,
                                 key_of_build(key, kernel->metadata.source_hash, kernel->metadata.build_options));
    if (first && *first < 0)
        *first = index;
}

static void index_kernels(struct styles *styles, const struct profile *profile)
{
    list_each(kernel, &profile->kernels) {
        index_kernel(styles, kernel, kernel - profile->kernels.items, kernel->device);
        index_kernel(styles, kernel, kernel - profile->kernels.items, ANY_DEVICE);
    }
}

/* A profile's own events do not tell their build, so they match a kernel only if it has no other build. */
static int64_t kernel_index(struct styles *styles, const struct profile *profile,
                            const struct timeline_command *command)
{
    if (command->event.kind != KIND_KERNEL)
        return -1;
    if (!styles->kernels_by_name.count)
        index_kernels(styles, profile);
    const struct counted_as *build = &command->counted_as;
    const struct device *device =
        list_at(&profile->devices, device_index(profile, command->event.device, command->device));
    uint64_t key = key_of_name(command->event.name, device ? device->id : ANY_DEVICE);
    const int64_t *index =
        hash_map_find(&styles->kernels_by_build, key_of_build(key, build->source_hash, build->build_options));
    index = index ? index : hash_map_find(&styles->kernels_by_name, key);
    return index ? max64(*index, -1) : -1;
}

static int64_t *index_of_command(struct styles *styles, const struct timeline_command *command)
{
    const struct event *event = &command->event;
    const int64_t *global = event->global.values, *local = event->local.values;
    const int64_t words[] = {(intptr_t)command->label,
                             (intptr_t)command->scope,
                             command->site,
                             event->device,
                             event->thread,
                             event->error,
                             event->status << 3 | event->global.count << 1 | (command->open_until_ns > 0),
                             global[0],
                             global[1],
                             global[2],
                             local[0],
                             local[1],
                             local[2]};
    return index_by_address(styles, (const uint64_t *)words, LENGTH(words));
}

int64_t style_of_command(struct styles *styles, const struct profile *profile, const struct timeline_command *command)
{
    int64_t *index = index_of_command(styles, command);
    struct timeline_command plain;
    if (index && *index < 0 && styles->all.count >= MOST_STYLES) {
        plain = *command;
        plain.scope = NULL;
        plain.site = plain.event.thread = UNMEASURED;
        plain.event.global = plain.event.local = (struct sizes){0};
        command = &plain;
        index = index_of_command(styles, command);
    }
    const struct event *event = &command->event;
    if (index && *index < 0)
        *index =
            add_style(styles, (struct style){name_index(styles, command->label, kind_names[event->kind]), command->site,
                                             command->open_until_ns > 0, .is_command = true,
                                             kernel_index(styles, profile, command),
                                             command->scope ? name_index(styles, command->scope, "scope") : -1,
                                             event->thread, event->status, event->error, event->global, event->local});
    return index ? *index : -1;
}

static int64_t plain_style(struct styles *styles, const char *text, const char *kind, int64_t site, bool is_open)
{
    const uint64_t words[] = {(uintptr_t)text, (uintptr_t)kind, (uint64_t)site << 1 | is_open};
    int64_t *index = index_by_address(styles, words, LENGTH(words));
    if (index && *index < 0)
        *index = add_style(styles, (struct style){name_index(styles, text, kind), site, is_open});
    return index ? *index : -1;
}

int64_t style_of_slice(struct styles *styles, const struct timeline_slice *slice)
{
    const char *kind = slice->depth ? "scope" : slice->is_clprof ? "clprof" : slice->waits ? "wait" : "call";
    return plain_style(styles, slice->name, kind, slice->site ? slice->site : UNMEASURED, slice->is_open);
}

int64_t style_of_idle(struct styles *styles, enum idle_cause cause)
{
    return plain_style(styles, idle_cause_names[cause], "idle", UNMEASURED, false);
}

void styles_end_process(struct styles *styles)
{
    hash_map_free(&styles->by_address);
}

static void add_sizes(struct page_data *data, const char *key, const struct sizes *sizes)
{
    if (!sizes->count)
        return;
    page_open(data, key, "[");
    for (int64_t i = 0; i < sizes->count && i < 3; i++)
        page_add_number(data, NULL, sizes->values[i]);
    page_close(data, "]");
}

static void print_style(const struct style *style, struct page_data *data)
{
    page_open(data, NULL, "{");
    page_add_number(data, "name", style->name);
    page_add_number(data, "site", style->site);
    if (style->is_open)
        page_add_number(data, "is_open", true);
    if (style->is_command) {
        page_add_number(data, "scope", style->scope);
        page_add_number(data, "thread", style->thread);
        page_add_text(data, "status", outcome_names[style->status]);
        page_add_number(data, "kernel", style->kernel);
        if (style->status == OUTCOME_FAILED)
            page_add_text(data, "error", api_error_name(style->error));
        add_sizes(data, "global_size", &style->global);
        add_sizes(data, "local_size", &style->local);
    }
    page_close(data, "}");
}

void styles_print_and_free(struct styles *styles, struct page_data *data)
{
    page_open(data, "names", "[");
    list_each(name, &styles->names) {
        page_open(data, NULL, "[");
        page_take_text(data, NULL, name->text);
        page_add_text(data, NULL, name->kind);
        page_close(data, "]");
    }
    page_close(data, "]");
    page_open(data, "styles", "[");
    list_each(style, &styles->all)
        print_style(style, data);
    page_close(data, "]");
    list_free(&styles->all);
    list_free(&styles->names);
    hash_map_free(&styles->kernels_by_build);
    hash_map_free(&styles->by_address);
    hash_map_free(&styles->names_by_text);
    hash_map_free(&styles->kernels_by_name);
}
