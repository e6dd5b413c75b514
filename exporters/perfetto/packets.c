#include "exporters/perfetto/packets.h"

#include "core/base/text.h"
#include "exporters/perfetto/protobuf.h"

#include <endian.h>
#include <inttypes.h>

enum { CLOCK_OF_CALENDAR = 1, CLOCK_OF_TRACE = 6, CLOCK_OF_LANE = 64 };
enum { SEQUENCE_STARTS = 1 };
enum event_type { TYPE_BEGIN = 1, TYPE_END, TYPE_INSTANT, TYPE_COUNTER };
enum annotation { ANNOTATION_GLOBAL = 1, ANNOTATION_LOCAL, ANNOTATION_BYTES, ANNOTATION_SITE, ANNOTATIONS };

/* Longer names are cut, so that a packet is never too long for the deflater. */
enum { LONGEST_NAME_BYTES = DEFLATE_MOST_AT_ONCE / 2 };

static uint8_t *put_text_field(uint8_t *out, enum field_number field, const char *text)
{
    size_t size = strnlen(text, LONGEST_NAME_BYTES);
    while (size && (text[size] & 0xc0) == 0x80)
        size--;
    return put_bytes_field(out, field, text, size);
}

static uint8_t *put_clock(uint8_t *out, int64_t id, int64_t time_ns)
{
    uint8_t *clock = open_message(out, SNAPSHOT_CLOCK);
    out = put_int_field(put_int_field(clock, CLOCK_ID, id), CLOCK_TIMESTAMP, time_ns);
    return close_message(clock, id == CLOCK_OF_LANE ? put_int_field(out, CLOCK_IS_INCREMENTAL, true) : out);
}

/* Says that the clock `id` read `time_ns` at the trace's zero. */
static uint8_t *put_clock_snapshot(uint8_t *out, int64_t id, int64_t time_ns)
{
    uint8_t *snapshot = open_message(out, PACKET_CLOCK_SNAPSHOT);
    return close_message(snapshot, put_clock(put_clock(snapshot, id, time_ns), CLOCK_OF_TRACE, 0));
}

static uint8_t *put_interned(uint8_t *out, enum field_number field, int64_t id, const char *text)
{
    uint8_t *entry = open_message(out, field);
    return close_message(entry, put_text_field(put_int_field(entry, INTERNED_ID, id), INTERNED_NAME, text));
}

static void write_compressed(struct packets *packets)
{
    struct deflated deflated = deflater_finish(packets->deflater);
    uint8_t field[2 * VARINT_MAX_BYTES], head[2 * VARINT_MAX_BYTES];
    size_t field_bytes = (size_t)(put_unsigned(put_tag(field, PACKET_COMPRESSED, WIRE_BYTES), deflated.size) - field);
    uint8_t *head_end = put_unsigned(put_tag(head, TRACE_PACKET, WIRE_BYTES), field_bytes + deflated.size);
    fwrite_unlocked(head, 1, (size_t)(head_end - head), packets->out);
    fwrite_unlocked(field, 1, field_bytes, packets->out);
    fwrite_unlocked(deflated.bytes, 1, deflated.size, packets->out);
}

ALWAYS_INLINE uint8_t *open_packet(struct packets *packets)
{
    if (unlikely(deflater_is_full(packets->deflater)))
        write_compressed(packets);
    return open_message(deflater_next(packets->deflater), TRACE_PACKET);
}

static void close_rare_packet(struct packets *packets, uint8_t *packet, uint8_t *end)
{
    deflater_take_bytes(packets->deflater, close_message(packet, end));
}

bool packets_start(struct packets *packets, FILE *out, int64_t start_time)
{
    *packets = (struct packets){out, deflater_create()};
    /* An empty track, and not compressed, by which formats.def knows the file. */
    uint8_t bytes[256], *packet = open_message(bytes, TRACE_PACKET),
                        *track = open_message(packet, PACKET_TRACK_DESCRIPTOR);
    uint8_t *end =
        put_text_field(put_int_field(track, DESCRIPTOR_UUID, ++packets->uuids), DESCRIPTOR_NAME, "Written by clprof");
    fwrite(bytes, 1, (size_t)(close_message(packet, close_message(track, end)) - bytes), out);
    if (!packets->deflater)
        return false;
    packet = open_packet(packets);
    close_rare_packet(packets, packet, put_clock_snapshot(packet, CLOCK_OF_CALENDAR, max64(start_time, 0)));
    return true;
}

/* Pids repeat between hosts, so processes are numbered here, and their titles give the real ids. */
void packets_add_process(struct packets *packets, const char *title)
{
    uint8_t *packet = open_packet(packets), *track = open_message(packet, PACKET_TRACK_DESCRIPTOR);
    packets->process_uuid = ++packets->uuids;
    uint8_t *process = open_message(put_int_field(track, DESCRIPTOR_UUID, packets->process_uuid), DESCRIPTOR_PROCESS);
    uint8_t *end = put_text_field(put_int_field(process, PROCESS_PID, ++packets->processes), PROCESS_NAME, title);
    close_rare_packet(packets, packet, close_message(track, close_message(process, end)));
}

static void describe_track(struct packets *packets, const struct lane *lane, const char *title, const char *unit)
{
    uint8_t *packet = open_packet(packets), *track = open_message(packet, PACKET_TRACK_DESCRIPTOR);
    uint8_t *out = put_int_field(track, DESCRIPTOR_UUID, lane->uuid);
    out = put_text_field(put_int_field(out, DESCRIPTOR_PARENT_UUID, packets->process_uuid), DESCRIPTOR_NAME, title);
    if (unit) {
        uint8_t *counter = open_message(out, DESCRIPTOR_COUNTER);
        out = close_message(counter, put_text_field(counter, COUNTER_UNIT_NAME, unit));
    }
    close_rare_packet(packets, packet, close_message(track, out));
}

static void start_sequence(struct packets *packets, const struct lane *lane)
{
    uint8_t *packet = open_packet(packets);
    uint8_t *out =
        put_int_field(put_int_field(packet, PACKET_SEQUENCE_ID, lane->uuid), PACKET_SEQUENCE_FLAGS, SEQUENCE_STARTS);
    uint8_t *defaults = open_message(put_clock_snapshot(out, CLOCK_OF_LANE, 0), PACKET_DEFAULTS);
    uint8_t *events = open_message(put_int_field(defaults, PACKET_CLOCK_ID, CLOCK_OF_LANE), DEFAULTS_TRACK_EVENT);
    out = close_message(defaults, close_message(events, put_int_field(events, EVENT_TRACK_UUID, lane->uuid)));
    close_rare_packet(packets, packet, out);
}

void packets_add_lane(struct packets *packets, struct lane *lane, const char *title, const char *unit)
{
    lane->uuid = ++packets->uuids;
    describe_track(packets, lane, title, unit);
    start_sequence(packets, lane);
}

static void write_name(struct packets *packets, const struct lane *lane, const struct trace_event *event, int64_t id)
{
    static const char *const annotations[ANNOTATIONS] = {NULL, "global", "local", "bytes", "site"};
    uint8_t *packet = open_packet(packets);
    uint8_t *data = open_message(put_int_field(packet, PACKET_SEQUENCE_ID, lane->uuid), PACKET_INTERNED_DATA);
    uint8_t *out =
        put_interned(put_interned(data, INTERNED_CATEGORY, id, event->category), INTERNED_EVENT_NAME, id, event->name);
    for (int annotation = 1; event->command && id == 1 && annotation < ANNOTATIONS; annotation++)
        out = put_interned(out, INTERNED_ANNOTATION_NAME, annotation, annotations[annotation]);
    close_rare_packet(packets, packet, close_message(data, out));
}

/* One id stands for a name and its category together. */
static int64_t intern_name(struct packets *packets, struct lane *lane, const struct trace_event *event)
{
    uint64_t hash = event->has_passing_name ? hash_text(0, event->name) : hash_word(0, (uintptr_t)event->name);
    int64_t *id = hash_map_at(&lane->names, hash_word(hash, (uintptr_t)event->category));
    packets->short_of_memory |= !id;
    if (id && *id < 0)
        write_name(packets, lane, event, *id = (int64_t)lane->names.count);
    lane->last_name = event->has_passing_name ? NULL : event->name;
    lane->last_category = event->category;
    return lane->last_name_id = id ? *id : 0;
}

static uint8_t *put_sizes(uint8_t *out, enum annotation annotation, const struct sizes *sizes)
{
    char text[64];
    int length = 0;
    for (int64_t i = 0; i < sizes->count && i < 3; i++)
        length += snprintf(text + length, sizeof text - (size_t)length, "%s%" PRIu64, i ? "x" : "",
                           (uint64_t)sizes->values[i]);
    if (!length)
        return out;
    uint8_t *start = open_message(out, EVENT_ANNOTATION);
    return close_message(start, put_bytes_field(put_int_field(start, ANNOTATION_NAME_ID, annotation), ANNOTATION_STRING,
                                                text, (size_t)length));
}

ALWAYS_INLINE uint8_t *put_annotations(uint8_t *out, struct packets *packets, const struct event *command)
{
    if (command->bytes != UNMEASURED) {
        uint8_t *start = open_message(out, EVENT_ANNOTATION);
        return close_message(start, put_int_field(put_int_field(start, ANNOTATION_NAME_ID, ANNOTATION_BYTES),
                                                  ANNOTATION_INT, command->bytes));
    }
    if (memcmp(&packets->global, &command->global, sizeof command->global) != 0 ||
        memcmp(&packets->local, &command->local, sizeof command->local) != 0) {
        packets->global = command->global;
        packets->local = command->local;
        uint8_t *end = put_sizes(put_sizes(packets->sizes, ANNOTATION_GLOBAL, &command->global), ANNOTATION_LOCAL,
                                 &command->local);
        packets->sizes_bytes = (size_t)(end - packets->sizes);
    }
    return mempcpy(out, packets->sizes, packets->sizes_bytes);
}

static uint8_t *put_site(uint8_t *out, const char *site)
{
    uint8_t *start = open_message(out, EVENT_ANNOTATION);
    return close_message(
        start, put_text_field(put_int_field(start, ANNOTATION_NAME_ID, ANNOTATION_SITE), ANNOTATION_STRING, site));
}

/* A packet that holds one event. */
struct event_packet {
    uint8_t *packet, *event, *end;
    uint8_t *annotations; /* where those begin, if it is a command's */
};

ALWAYS_INLINE struct event_packet open_event(struct packets *packets, const struct lane *lane, enum event_type type)
{
    uint8_t *packet = open_packet(packets);
    uint8_t *event = open_message(put_int_field(packet, PACKET_SEQUENCE_ID, lane->uuid), PACKET_TRACK_EVENT);
    return (struct event_packet){packet, event, put_int_field(event, EVENT_TYPE, type)};
}

/*
 * With many kernels, a name has seldom come lately with the same sizes, but those sizes have. Without the second try,
 * the trace of "bench/mixed_load" with 100 kernels is a quarter larger.
 */
ALWAYS_INLINE void take_repeated(struct packets *packets, const uint8_t *annotations, const uint8_t *end)
{
    if (likely(deflater_try_phrase(packets->deflater, end)))
        return;
    if (annotations) {
        deflater_take_phrase(packets->deflater, annotations);
        deflater_take_phrase(packets->deflater, end);
    } else {
        deflater_take_bytes(packets->deflater, end);
    }
}

/* The time comes last. If the event ends in a flow's id, the first byte of that is the only other one that varies. */
ALWAYS_INLINE void close_event(struct packets *packets, struct lane *lane, struct event_packet open, int64_t time_ns,
                               bool ends_in_flow)
{
    uint8_t *event_end = close_message(open.event, open.end), *out = event_end;
    if (unlikely(time_ns < lane->clock_ns)) {
        out = put_int_field(out, PACKET_CLOCK_ID, CLOCK_OF_TRACE);
    } else {
        time_ns -= lane->clock_ns;
        lane->clock_ns += time_ns;
    }
    uint8_t *time = put_tag(out, PACKET_TIMESTAMP, WIRE_VARINT), *unmoved_end = put_unsigned(time, (uint64_t)time_ns);
    uint8_t *end = close_message(open.packet, unmoved_end);
    if (ends_in_flow) {
        uint8_t *flow = event_end - sizeof(uint64_t) + (end - unmoved_end);
        take_repeated(packets, open.annotations, flow);
        deflater_take_bytes(packets->deflater, flow + 1);
    }
    take_repeated(packets, ends_in_flow ? NULL : open.annotations, time + (end - unmoved_end));
    deflater_take_bytes(packets->deflater, end);
}

void packets_add_event(struct packets *packets, struct lane *lane, const struct trace_event *event)
{
    if (event->phase != PHASE_END) {
        bool is_last = event->name == lane->last_name && event->category == lane->last_category;
        int64_t name_id = is_last ? lane->last_name_id : intern_name(packets, lane, event);
        struct event_packet open = open_event(packets, lane, event->phase == PHASE_INSTANT ? TYPE_INSTANT : TYPE_BEGIN);
        open.end = put_int_field(put_int_field(open.end, EVENT_CATEGORY_ID, name_id), EVENT_NAME_ID, name_id);
        open.annotations = event->command ? open.end : NULL;
        if (event->command)
            open.end = put_annotations(open.end, packets, event->command);
        if (event->site)
            open.end = put_site(open.end, event->site);
        if (event->flow) {
            uint64_t id = htole64((uint64_t)packets->processes << 32 | (uint32_t)event->flow);
            open.end = put_tag(open.end, event->command ? EVENT_TERMINATING_FLOW_ID : EVENT_FLOW_ID, WIRE_FIXED64);
            open.end = mempcpy(open.end, &id, sizeof id);
        }
        close_event(packets, lane, open, event->start_ns, event->flow);
    }
    if (event->phase == PHASE_SLICE || event->phase == PHASE_END)
        close_event(packets, lane, open_event(packets, lane, TYPE_END), event->end_ns, false);
}

void packets_add_value(struct packets *packets, struct lane *lane, int64_t time_ns, int64_t value)
{
    struct event_packet open = open_event(packets, lane, TYPE_COUNTER);
    open.end = put_int_field(open.end, EVENT_COUNTER_VALUE, value);
    close_event(packets, lane, open, time_ns, false);
}

void packets_finish(struct packets *packets)
{
    if (packets->deflater)
        write_compressed(packets);
    free(packets->deflater);
}
