#include "exporters/json.h"

#include "core/text.h"
#include "core/units.h"
#include "exporters/timeline.h"

#include <inttypes.h>
#include <math.h>

json_t *json_from_text(const char *text)
{
    char *valid = text_copy(text);
    json_t *value = valid ? json_string_nocheck(valid) : json_null();
    free(valid);
    return value;
}

/* In JSON "<" can only be within a string, where the escape means the same. */
static int print_piece(const char *text, size_t length, void *out)
{
    for (const char *end = text + length; text < end; text++) {
        if (*text == '<')
            fputs_unlocked("\\u003c", out);
        else
            putc_unlocked(*text, out);
    }
    return 0;
}

bool json_print(json_t *value, FILE *out)
{
    int failed = json_dump_callback(value, print_piece, out, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(value);
    return !failed;
}

static json_t *from_number(int64_t number)
{
    return number == UNMEASURED ? json_null() : json_integer(number);
}

static json_t *from_real(double real)
{
    return isfinite(real) ? json_real(real) : json_null();
}

/* Both take over their arguments, and give NULL once memory has been short. */
static json_t *with_item(json_t *array, json_t *item)
{
    if (!json_array_append_new(array, item))
        return array;
    json_decref(array);
    return NULL;
}

static json_t *with_member(json_t *object, const char *key, json_t *value)
{
    if (!json_object_set_new(object, key ? key : "", value))
        return object;
    json_decref(object);
    return NULL;
}

static json_t *from_numbers(const int64_t *numbers, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        array = with_item(array, json_integer(numbers[i]));
    return array;
}

static json_t *from_histogram(const struct stats *stats)
{
    struct stats histogram = {0};
    stats_merge_buckets(&histogram, stats);
    json_t *array = json_array();
    list_each(count, &histogram.buckets) {
        int64_t pair[] = {bucket_floor(histogram.first_bucket + (count - histogram.buckets.items)), *count};
        if (*count)
            array = with_item(array, from_numbers(pair, LENGTH(pair)));
    }
    stats_free(&histogram);
    return array;
}

static json_t *from_stats(const struct stats *stats)
{
    static const int percents[] = {50, 95, 99};
    int64_t percentiles[LENGTH(percents)];
    stats_percentiles(stats, percents, percentiles, LENGTH(percents));
    bool any = stats->count > 0;
    return json_pack("{so so so so so so so so so so so}", "count", json_integer(stats->count), "total",
                     from_number(any ? stats->total : UNMEASURED), "min", from_number(any ? stats->min : UNMEASURED),
                     "max", from_number(any ? stats->max : UNMEASURED), "mean",
                     from_real(any ? stats_mean(stats) : NAN), "stddev", from_real(stats_deviation(stats)), "median",
                     from_number(percentiles[0]), "p95", from_number(percentiles[1]), "p99",
                     from_number(percentiles[2]), "histogram", from_histogram(stats), "samples",
                     from_numbers(stats->samples.items, stats->samples.count));
}

static json_t *from_member(const struct field *field, const void *member);

static json_t *from_list(const struct layout *layout, const struct list *list)
{
    bool keyed = layout == &pair_layout || layout == &evidence_layout;
    json_t *all = keyed ? json_object() : json_array();
    for (size_t i = 0; i < list->count; i++) {
        const char *item = list->items + i * layout->size;
        if (keyed)
            all = with_member(all, *(char *const *)item,
                              from_member(&layout->fields[1], field_in(&layout->fields[1], item)));
        else
            all = with_item(all, json_from_fields(layout, item));
    }
    return all;
}

static json_t *from_named_numbers(const struct field *field, const int64_t *numbers)
{
    if (numbers[0] == UNMEASURED)
        return json_null();
    json_t *object = json_object();
    for (size_t i = 0; i < field->length; i++)
        object = with_member(object, field->names[i], from_number(numbers[i]));
    return object;
}

static json_t *from_member(const struct field *field, const void *member)
{
    const int64_t *number = member;
    switch (field->type) {
    case FIELD_TIME:
        return *number == UNMEASURED ? json_null() : json_string(label_time(*number).text);
    case FIELD_ENUM:
        return json_from_text(field->names[*number]);
    case FIELD_INTS:
        return from_named_numbers(field, number);
    case FIELD_REAL:
        return from_real(*(const double *)member);
    case FIELD_BOOL:
        return json_boolean(*(const bool *)member);
    case FIELD_TEXT:
        return json_from_text(*(char *const *)member);
    case FIELD_OBJECT:
        return json_from_fields(field->layout, member);
    case FIELD_LIST:
        return from_list(field->layout, member);
    default:
        return from_number(*number);
    }
}

json_t *json_from_fields(const struct layout *layout, const void *object)
{
    if (layout == &stats_layout)
        return from_stats(object);
    if (layout == &sizes_layout) {
        const struct sizes *sizes = object;
        return sizes->count > 0 ? from_numbers(sizes->values, (size_t)min64(sizes->count, 3)) : json_null();
    }
    if (!layout->fields->name)
        return from_member(layout->fields, object);
    json_t *members = json_object();
    each_field(field, layout)
        if (!field->hidden)
            members = with_member(members, field->name, from_member(field, field_in(field, object)));
    return members;
}

void line_add_sizes(struct line *line, const struct sizes *sizes)
{
    for (int64_t i = 0; i < sizes->count && i < 3; i++) {
        line_add(line, i ? "," : "[");
        line_add_number(line, sizes->values[i], "null");
    }
    line_add(line, sizes->count > 0 ? "]" : "null");
}

void line_add_event(struct line *line, const struct event *event)
{
    each_field(field, &event_layout) {
        const void *member = field_in(field, event);
        /* Members that only some kinds of event have are left out of the others. */
        if (field->type == FIELD_OBJECT
                ? !((const struct sizes *)member)->count
                : (member == &event->error || member == &event->bytes) && *(const int64_t *)member == UNMEASURED)
            continue;
        line_add(line, field == event_layout.fields ? "{\"" : ",\"");
        line_add(line, field->name);
        line_add(line, "\":");
        if (field->type == FIELD_INT)
            line_add_number(line, *(const int64_t *)member, "null");
        else if (field->type == FIELD_OBJECT)
            line_add_sizes(line, member);
        else
            line_add_json_text(line, field->type == FIELD_ENUM ? field->names[*(const int64_t *)member]
                                                               : *(char *const *)member);
    }
    line_add(line, "}");
}

/* One row to a line, so that only one is ever in memory and grep finds it. */
static bool print_rows(const struct layout *layout, const struct list *list, FILE *out)
{
    bool whole = true;
    struct line line;
    line_start(&line, out);
    for (size_t i = 0; i < list->count; i++) {
        const void *row = list->items + i * layout->size;
        line_add(&line, i ? ",\n    " : "[\n    ");
        if (layout == &event_layout) {
            line_add_event(&line, row);
        } else {
            line_flush(&line);
            whole &= json_print(json_from_fields(layout, row), out);
        }
    }
    line_flush(&line);
    fputs(list->count ? "\n  ]" : "[]", out);
    return whole;
}

struct event_stream {
    struct line line;
    int64_t count;
};

static void stream_event(void *context, const struct timeline_command *command)
{
    struct event_stream *stream = context;
    line_add(&stream->line, stream->count++ ? ",\n    " : "\n    ");
    line_add_event(&stream->line, &command->event);
}

static const char *print_all_events(const struct export_job *job, FILE *out)
{
    struct event_stream stream = {0};
    line_start(&stream.line, out);
    fputs(",\n  \"events\": [", out);
    const char *problem = timeline_walk(job, &(struct timeline_visitor){&stream, .command = stream_event});
    line_flush(&stream.line);
    int64_t all = (int64_t)job->profile->events.count + job->profile->events_omitted;
    fprintf(out, "\n  ],\n  \"events_omitted\": %" PRId64, max64(all - stream.count, 0));
    return problem;
}

const char *export_json(const struct export_job *job, FILE *out)
{
    bool whole = true;
    fprintf(out, "{\n  \"format\": \"" PROFILE_FORMAT "\",\n  \"version\": %d", PROFILE_VERSION);
    each_field(field, &profile_layout) {
        const void *member = field_in(field, job->profile);
        if (job->all_events && (member == &job->profile->events || member == &job->profile->events_omitted))
            continue;
        fprintf(out, ",\n  \"%s\": ", field->name);
        if (field->type == FIELD_LIST)
            whole &= print_rows(field->layout, member, out);
        else
            whole &= json_print(from_member(field, member), out);
    }
    const char *problem = job->all_events ? print_all_events(job, out) : NULL;
    fputs("\n}\n", out);
    return whole ? problem : "out of memory";
}
