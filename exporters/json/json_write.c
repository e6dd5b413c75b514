#include "exporters/json/json.h"

#include "core/base/units.h"
#include "exporters/timeline/timeline.h"

#include <math.h>
#include <stdlib.h>

static void add_real(struct line *line, double real)
{
    /* Many are whole, and those need no strfromd(), which is slow. */
    if (real > 0 && real < 1e15 && real == (double)(int64_t)real) {
        line_add_number(line, (int64_t)real, "null");
        return;
    }
    char text[32] = "null";
    if (isfinite(real))
        strfromd(text, sizeof text, "%.15g", real);
    line_add(line, text);
}

ALWAYS_INLINE char *put_number_or_null(char *out, int64_t number)
{
    return likely(number != UNMEASURED) ? put_number(out, number) : mempcpy(out, "null", 4);
}

static void add_numbers(struct line *line, const int64_t *numbers, size_t count)
{
    line_add(line, "[");
    for (size_t i = 0; i < count; i++) {
        char *out = line_room(line, NUMBER_BYTES + 1);
        *out = ',';
        line->at = put_number_or_null(out + (i > 0), numbers[i]);
    }
    line_add(line, "]");
}

void line_add_sizes(struct line *line, const struct sizes *sizes)
{
    if (sizes->count > 0)
        add_numbers(line, sizes->values, (size_t)min64(sizes->count, 3));
    else
        line_add(line, "null");
}

/*
 * `name` is one of ours, which needs no escapes. With line_add() for each piece, a profiled run of 10,000 launches
 * takes 7% more instructions.
 */
ALWAYS_INLINE char *put_key(char *out, bool first, const char *name, size_t length)
{
    *out = ',';
    out += !first;
    *out++ = '"';
    return mempcpy(mempcpy(out, name, length), "\":", 2);
}

ALWAYS_INLINE void add_sized_key(struct line *line, bool first, const char *name, size_t length)
{
    line->at = put_key(line_room(line, length + strlen(",\"\":")), first, name, length);
}

ALWAYS_INLINE void add_key(struct line *line, bool first, const char *name)
{
    add_sized_key(line, first, name, strlen(name));
}

ALWAYS_INLINE void add_named_number(struct line *line, bool first, const char *name, int64_t number)
{
    add_key(line, first, name);
    line_add_number(line, number, "null");
}

static void add_histogram(struct line *line, const struct stats *stats)
{
    struct stats histogram = {0};
    stats_merge_buckets(&histogram, stats);
    bool first = true;
    line_add(line, "[");
    list_each(count, &histogram.buckets) {
        if (!*count)
            continue;
        if (!first)
            line_add(line, ",");
        first = false;
        add_numbers(line, (int64_t[]){bucket_floor(histogram.first_bucket + (count - histogram.buckets.items)), *count},
                    2);
    }
    line_add(line, "]");
    stats_free(&histogram);
}

static void add_stats(struct line *line, const struct stats *stats, bool with_samples)
{
    static const int percents[] = {50, 95, 99};
    int64_t percentiles[LENGTH(percents)];
    stats_percentiles(stats, percents, percentiles, LENGTH(percents));
    bool any = stats->count > 0;
    line_add(line, "{");
    add_named_number(line, true, "count", stats->count);
    if (stats->summarized)
        add_named_number(line, false, "summarized", stats->summarized);
    add_named_number(line, false, "total", any ? stats->total : UNMEASURED);
    add_named_number(line, false, "min", any ? stats->min : UNMEASURED);
    add_named_number(line, false, "max", any ? stats->max : UNMEASURED);
    add_key(line, false, "mean");
    add_real(line, any ? stats_mean(stats) : NAN);
    add_key(line, false, "stddev");
    add_real(line, stats_deviation(stats));
    add_named_number(line, false, "median", percentiles[0]);
    add_named_number(line, false, "p95", percentiles[1]);
    add_named_number(line, false, "p99", percentiles[2]);
    add_key(line, false, "histogram");
    add_histogram(line, stats);
    add_key(line, false, "samples");
    add_numbers(line, stats->samples.items, with_samples ? stats->samples.count : 0);
    line_add(line, "}");
}

static void add_object(struct line *line, const struct layout *layout, const void *object, bool with_samples);

static void add_list(struct line *line, const struct layout *layout, const struct list *list)
{
    bool keyed = layout == &pair_layout || layout == &evidence_layout;
    line_add(line, keyed ? "{" : "[");
    for (size_t i = 0; i < list->count; i++) {
        const char *item = list->items + i * layout->size;
        if (i)
            line_add(line, ",");
        if (keyed) {
            line_add_json_text(line, *(char *const *)item ? *(char *const *)item : "");
            line_add(line, ":");
            line_add_member(line, &layout->fields[1], field_in(&layout->fields[1], item));
        } else if (layout == &shape_layout) {
            /* The samples of a kernel's only work size are the kernel's. */
            add_object(line, layout, item, list->count > 1);
        } else {
            line_add_fields(line, layout, item);
        }
    }
    line_add(line, keyed ? "}" : "]");
}

static void add_named_numbers(struct line *line, const struct field *field, const int64_t *numbers)
{
    if (numbers[0] == UNMEASURED) {
        line_add(line, "null");
        return;
    }
    line_add(line, "{");
    for (size_t i = 0; i < field->length; i++)
        add_named_number(line, !i, field->names[i], numbers[i]);
    line_add(line, "}");
}

void line_add_member(struct line *line, const struct field *field, const void *member)
{
    const int64_t *number = member;
    switch (field->type) {
    case FIELD_TIME:
        line_add_json_text(line, *number == UNMEASURED ? NULL : label_time(*number).text);
        break;
    case FIELD_ENUM:
        if (field->names == answer_names)
            line_add(line, answer_names[*number]);
        else
            line_add_json_text(line, field->names[*number]);
        break;
    case FIELD_INTS:
        add_named_numbers(line, field, number);
        break;
    case FIELD_REAL:
        add_real(line, *(const double *)member);
        break;
    case FIELD_BOOL:
        line_add(line, *(const bool *)member ? "true" : "false");
        break;
    case FIELD_TEXT:
        line_add_json_text(line, *(char *const *)member);
        break;
    case FIELD_OBJECT:
        line_add_fields(line, field->layout, member);
        break;
    case FIELD_LIST:
        add_list(line, field->layout, member);
        break;
    default:
        line_add_number(line, *number, "null");
    }
}

ALWAYS_INLINE char *put_named_number(char *out, const char *name, int64_t number)
{
    return put_number_or_null(put_key(out, false, name, strlen(name)), number);
}

/*
 * The members of event_layout, without those that this kind of event lacks. Going by the layout costs a profiled run of
 * 10,000 launches 14% more instructions.
 */
static void add_event(struct line *line, const struct event *event)
{
    enum { MOST_NUMBERS = 12, KEY_BYTES = 16 };
    line_add(line, "{\"kind\":");
    line_add_json_text(line, kind_names[event->kind]);
    line_add(line, ",\"name\":");
    line_add_json_text(line, event->name);
    line_add(line, ",\"status\":");
    line_add_json_text(line, outcome_names[event->status]);
    char *out = line_room(line, (size_t)MOST_NUMBERS * (KEY_BYTES + NUMBER_BYTES));
    if (event->error != UNMEASURED)
        out = put_named_number(out, "error", event->error);
    out = put_named_number(out, "pid", event->pid);
    out = put_named_number(out, "device", event->device);
    out = put_named_number(out, "queue", event->queue);
    out = put_named_number(out, "thread", event->thread);
    out = put_named_number(out, "call_ns", event->call_ns);
    out = put_named_number(out, "return_ns", event->return_ns);
    out = put_named_number(out, "queued_ns", event->times[QUEUED]);
    out = put_named_number(out, "submit_ns", event->times[SUBMIT]);
    out = put_named_number(out, "start_ns", event->times[START]);
    out = put_named_number(out, "end_ns", event->times[END]);
    line->at = event->bytes != UNMEASURED ? put_named_number(out, "bytes", event->bytes) : out;
    if (event->global.count) {
        add_key(line, false, "global_size");
        line_add_sizes(line, &event->global);
    }
    if (event->local.count) {
        add_key(line, false, "local_size");
        line_add_sizes(line, &event->local);
    }
    line_add(line, "}");
}

static void add_object(struct line *line, const struct layout *layout, const void *object, bool with_samples)
{
    line_add(line, "{");
    each_field(field, layout) {
        add_sized_key(line, field == layout->fields, field->name, field->name_length);
        if (field->type == FIELD_OBJECT && field->layout == &stats_layout)
            add_stats(line, field_in(field, object), with_samples);
        else
            line_add_member(line, field, field_in(field, object));
    }
    line_add(line, "}");
}

void line_add_fields(struct line *line, const struct layout *layout, const void *object)
{
    if (layout == &event_layout)
        add_event(line, object);
    else if (layout == &stats_layout)
        add_stats(line, object, true);
    else if (layout == &sizes_layout)
        line_add_sizes(line, object);
    else if (!layout->fields->name)
        line_add_member(line, layout->fields, object);
    else
        add_object(line, layout, object, true);
}

/* One row to a line, so that grep finds it. */
static void add_rows(struct line *line, const struct layout *layout, const struct list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        line_add(line, i ? ",\n    " : "[\n    ");
        line_add_fields(line, layout, list->items + i * layout->size);
    }
    line_add(line, list->count ? "\n  ]" : "[]");
}

struct event_stream {
    struct line *line;
    int64_t count;
};

static void stream_event(void *context, const struct timeline_command *command)
{
    struct event_stream *stream = context;
    line_add(stream->line, stream->count++ ? ",\n    " : "\n    ");
    line_add_fields(stream->line, &event_layout, &command->event);
}

static const char *add_all_events(struct line *line, const struct export_job *job)
{
    struct event_stream stream = {line};
    line_add(line, ",\n  \"events\": [");
    const char *problem = timeline_walk(job, &(struct timeline_visitor){&stream, .command = stream_event});
    int64_t all = (int64_t)job->profile->events.count + job->profile->events_omitted;
    line_add(line, "\n  ],\n  \"events_omitted\": ");
    line_add_number(line, max64(all - stream.count, 0), "0");
    return problem;
}

const char *export_json(const struct export_job *job, FILE *out)
{
    fprintf(out, "{\n  \"format\": \"" PROFILE_FORMAT "\",\n  \"version\": %d", PROFILE_VERSION);
    struct line line;
    line_start(&line, out);
    each_field(field, &profile_layout) {
        const void *member = field_in(field, job->profile);
        if (job->all_events && (member == &job->profile->events || member == &job->profile->events_omitted))
            continue;
        line_add(&line, ",\n  \"");
        line_add(&line, field->name);
        line_add(&line, "\": ");
        if (field->type == FIELD_LIST)
            add_rows(&line, field->layout, member);
        else
            line_add_member(&line, field, member);
    }
    const char *problem = job->all_events ? add_all_events(&line, job) : NULL;
    line_add(&line, "\n}\n");
    line_flush(&line);
    return line.short_of_memory ? "out of memory" : problem;
}
