#include "exporters/json/json.h"

#include "core/base/text.h"
#include "core/base/units.h"
#include "exporters/json/json_pieces.h"

#include <math.h>
#include <sys/stat.h>

/* Each function returns false at the first member that has the wrong type, after naming it here. */
struct reading {
    const char *key, *wanted;
};

static bool wrong(struct reading *reading, const char *wanted)
{
    reading->wanted = wanted;
    return false;
}

static bool is_absent(const json_t *value)
{
    return !value || json_is_null(value);
}

/* jq and JavaScript may rewrite a whole number as a real one. */
static bool read_number(struct reading *reading, const json_t *value, int64_t *number)
{
    if (!is_absent(value) && !json_is_number(value))
        return wrong(reading, "a number");
    *number = is_absent(value)         ? UNMEASURED
              : json_is_integer(value) ? json_integer_value(value)
                                       : round64(json_real_value(value));
    return true;
}

static bool read_amount(struct reading *reading, const json_t *value, int64_t *amount)
{
    if (!read_number(reading, value, amount))
        return false;
    *amount = *amount == UNMEASURED ? 0 : *amount;
    return *amount >= 0 || wrong(reading, "statistics with no negative number");
}

static bool read_stats(struct reading *reading, const json_t *object, struct stats *stats)
{
    if (!read_amount(reading, json_object_get(object, "count"), &stats->count) ||
        !read_amount(reading, json_object_get(object, "summarized"), &stats->summarized) ||
        !read_amount(reading, json_object_get(object, "total"), &stats->total) ||
        !read_amount(reading, json_object_get(object, "min"), &stats->min) ||
        !read_amount(reading, json_object_get(object, "max"), &stats->max))
        return false;
    stats->summarized = min64(stats->summarized, stats->count);
    int64_t seen = stats_seen(stats);
    static const char *const required[] = {"total", "min", "max", "mean", "stddev"};
    /* A single value has no deviation. */
    for (size_t i = 0; seen > 0 && i < LENGTH(required) - (seen == 1); i++)
        if (!json_is_number(json_object_get(object, required[i]))) {
            reading->key = required[i];
            return wrong(reading, "a number");
        }
    double deviation = json_number_value(json_object_get(object, "stddev"));
    stats->centre = json_number_value(json_object_get(object, "mean"));
    stats->squares = deviation * deviation * (double)(seen - 1);

    const json_t *samples = json_object_get(object, "samples"), *histogram = json_object_get(object, "histogram");
    for (size_t i = 0; i < json_array_size(samples) && (int64_t)i < min64(seen, STATS_SAMPLES); i++) {
        int64_t *sample = list_append(&stats->samples);
        if (!sample || !read_amount(reading, json_array_get(samples, i), sample))
            return false;
    }
    for (size_t i = 0; seen > STATS_SAMPLES && i < json_array_size(histogram); i++) {
        int64_t floor, count;
        if (!read_amount(reading, json_array_get(json_array_get(histogram, i), 0), &floor) ||
            !read_amount(reading, json_array_get(json_array_get(histogram, i), 1), &count) ||
            !stats_count_bucket(stats, bucket_of(floor), count))
            return false;
    }
    return true;
}

static bool read_sizes(struct reading *reading, const json_t *array, struct sizes *sizes)
{
    if (!is_absent(array) && (!json_is_array(array) || json_array_size(array) > 3))
        return wrong(reading, "a list of up to three numbers");
    for (; sizes->count < (int64_t)json_array_size(array); sizes->count++)
        if (!read_number(reading, json_array_get(array, (size_t)sizes->count), &sizes->values[sizes->count]))
            return false;
    return true;
}

static bool read_member(struct reading *reading, json_t *value, const struct field *field, void *member);

static bool read_fields(struct reading *reading, json_t *value, const struct layout *layout, void *object)
{
    if (layout == &sizes_layout)
        return read_sizes(reading, value, object);
    if (!layout->fields->name)
        return read_member(reading, value, layout->fields, object);
    if (!is_absent(value) && !json_is_object(value))
        return wrong(reading, "an object");
    if (layout == &stats_layout)
        return read_stats(reading, value, object);
    each_field(field, layout) {
        reading->key = field->name;
        if (!read_member(reading, json_object_get(value, field->name), field, field_in(field, object)))
            return false;
    }
    return true;
}

static bool read_list(struct reading *reading, json_t *all, const struct layout *layout, struct list *list)
{
    bool keyed = layout == &pair_layout || layout == &evidence_layout;
    if (!is_absent(all) && !(keyed ? json_is_object(all) : json_is_array(all)))
        return wrong(reading, keyed ? "an object" : "a list");
    const char *key, *name = reading->key;
    json_t *value;
    json_object_foreach(all, key, value) {
        char *item = list_extend(list, layout->size, list->count);
        if (!item)
            return false;
        *(char **)item = strdup(key);
        /* Someone's own addition to the metadata may be of any type, and is passed over. */
        if (!read_member(reading, value, &layout->fields[1], field_in(&layout->fields[1], item)))
            fields_free(layout, list->items + --list->count * layout->size);
    }
    for (size_t i = 0; i < json_array_size(all); i++) {
        void *item = list_extend(list, layout->size, i);
        reading->key = name;
        if (!item || !read_fields(reading, json_array_get(all, i), layout, item))
            return false;
    }
    return true;
}

static bool read_name(struct reading *reading, const json_t *value, const struct field *field, int64_t *index)
{
    for (size_t i = 0; json_is_string(value) && i < field->length; i++)
        if (!text_compare(field->names[i], json_string_value(value))) {
            *index = (int64_t)i;
            return true;
        }
    return is_absent(value) || wrong(reading, "one of the names that the schema lists");
}

static bool read_member(struct reading *reading, json_t *value, const struct field *field, void *member)
{
    int64_t *number = member;
    switch (field->type) {
    case FIELD_TIME:
        *number = UNMEASURED;
        return is_absent(value) || (json_is_string(value) && parse_time(json_string_value(value), number)) ||
               wrong(reading, "a time in RFC 3339 form");
    case FIELD_ENUM:
        return read_name(reading, value, field, number);
    case FIELD_INTS:
        /* A counter that an older version did not have stays zero. */
        for (size_t i = 0; i < field->length; i++) {
            const json_t *counter = json_object_get(value, field->names[i]);
            if ((counter || !json_is_object(value)) && !read_number(reading, counter, &number[i]))
                return false;
        }
        return true;
    case FIELD_REAL:
        *(double *)member = json_is_number(value) ? json_number_value(value) : NAN;
        return is_absent(value) || json_is_number(value) || wrong(reading, "a number");
    case FIELD_BOOL:
        *(bool *)member = json_is_true(value);
        return is_absent(value) || json_is_boolean(value) || wrong(reading, "true or false");
    case FIELD_TEXT:
        *(char **)member = text_copy(json_string_value(value));
        return is_absent(value) || json_is_string(value) || wrong(reading, "a string");
    case FIELD_OBJECT:
        return read_fields(reading, value, field->layout, member);
    case FIELD_LIST:
        return read_list(reading, value, field->layout, member);
    default:
        return read_number(reading, value, number);
    }
}

/* The samples of a kernel's only work size are written once, as the kernel's. False if memory is short. */
static bool restore_samples(struct operation *kernel)
{
    struct stats *lone = kernel->shapes.count == 1 ? &kernel->shapes.items[0].time_ns : NULL;
    if (!lone || lone->samples.count)
        return true;
    list_each(sample, &kernel->time_ns.samples)
        if ((int64_t)lone->samples.count < stats_seen(lone) && !list_add(&lone->samples, *sample))
            return false;
    return true;
}

/* The profile's lists are read row by row as they come. Its other members wait in `rest`. */
struct document {
    struct json_pieces pieces;
    struct profile *profile;
    bool skips_events;
    json_t *rest;
    struct reading reading;
    bool has_bad_row; /* `reading` says why; it matters only once the document is known to be a profile */
    int64_t skipped_events;
};

static const struct field *find_list(const char *name)
{
    each_field(field, &profile_layout)
        if (field->type == FIELD_LIST && !text_compare(field->name, name))
            return field;
    return NULL;
}

static void read_row(struct document *document, const struct field *field)
{
    struct list *list = field_in(field, document->profile);
    if (document->skips_events && list == (struct list *)&document->profile->events) {
        pieces_skip(&document->pieces);
        document->skipped_events++;
        return;
    }
    json_t *row = pieces_parse(&document->pieces);
    if (row && !document->has_bad_row) {
        void *item = list_extend(list, field->layout->size, list->count);
        document->reading = (struct reading){field->name};
        document->has_bad_row = !item || !read_fields(&document->reading, row, field->layout, item);
    }
    json_decref(row);
}

static void read_members(struct document *document)
{
    struct json_pieces *pieces = &document->pieces;
    for (bool more = pieces_enter(pieces, '{'); more; more = pieces_go_on(pieces, '{')) {
        json_t *key = pieces_parse_key(pieces);
        const struct field *list = pieces_peek(pieces) == '[' ? find_list(json_string_value(key)) : NULL;
        if (!list)
            json_object_set_new(document->rest, json_string_value(key), pieces_parse(pieces));
        for (bool has_row = list && pieces_enter(pieces, '['); has_row; has_row = pieces_go_on(pieces, '['))
            read_row(document, list);
        json_decref(key);
    }
    pieces_finish(pieces);
}

static char *finish_profile(struct document *document, bool *is_foreign)
{
    struct profile *profile = document->profile;
    struct reading *reading = &document->reading;
    json_t *rest = document->rest;
    *is_foreign = text_compare(json_string_value(json_object_get(rest, "format")), PROFILE_FORMAT) != 0;
    if (*is_foreign)
        return strdup("is JSON, but not a clprof profile");
    double version = json_number_value(json_object_get(rest, "version"));
    if (version > PROFILE_VERSION)
        return strdup("is a profile from a newer version of clprof; upgrade to read it");
    if (version < 1 || !json_is_object(json_object_get(rest, "session")))
        return strdup("is a damaged profile: it lacks a session, or a version that is a number");
    if (document->has_bad_row || !read_fields(reading, rest, &profile_layout, profile))
        return reading->wanted ? text_format("is a damaged profile: \"%s\" should be %s", reading->key, reading->wanted)
                               : strdup("cannot be read: out of memory");
    if (profile->events_omitted != UNMEASURED)
        profile->events_omitted += document->skipped_events;
    /* A row's list says what kind it is. Only the other commands name theirs, and may not claim to be of the two. */
    each_operation(operation, profile)
        if (operation_kind < KIND_MARKER || operation->kind < KIND_MARKER)
            operation->kind = operation_kind < KIND_MARKER ? operation_kind : KIND_OTHER;
    list_each(kernel, &profile->kernels)
        if (!restore_samples(kernel))
            return strdup("cannot be read: out of memory");
    profile_derive(profile);
    return NULL;
}

char *json_read_profile(FILE *in, struct profile *profile, struct json_input *input)
{
    struct stat file;
    int64_t all_bytes = fstat(fileno(in), &file) ? 0 : file.st_size;
    struct document document = {{in, input->meter, all_bytes}, profile, input->skips_events, json_object()};
    read_members(&document);
    char *problem = document.pieces.problem      ? document.pieces.problem
                    : document.pieces.has_failed ? strdup("cannot be read: out of memory")
                                                 : finish_profile(&document, &input->is_foreign);
    json_decref(document.rest);
    return problem;
}
