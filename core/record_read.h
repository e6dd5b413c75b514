/*
 * Decodes records. It is inline so that the fold's loop is one function.
 *
 * Bounds are checked once per record and not per byte, so RECORD_MAX_BYTES past the end of the input must be readable.
 */
#pragma once

#include "core/record.h"

/* 36 years. Keeps all that is computed from times and durations in range. */
#define TIME_LIMIT_NS (INT64_C(1) << 60)

struct head {
    uint64_t kind;
    int64_t time_ns;
};

/* Reads a record's kind and time, and the context before it. Reading the same again does no harm. */
ALWAYS_INLINE struct head get_head(const uint8_t **at, struct codec *codec, int64_t last_ns)
{
    uint64_t kind = take_unsigned(at);
    if (unlikely(kind == RECORD_CONTEXT)) {
        codec->thread = (int64_t)take_unsigned(at);
        codec->scope = (int64_t)take_unsigned(at);
        kind = take_unsigned(at);
    }
    return (struct head){kind, last_ns + take_signed(at)};
}

static inline bool head_is_sound(struct head head)
{
    return (uint64_t)head.time_ns < TIME_LIMIT_NS;
}

/* The bodies. Each returns false if it makes no sense. With a `sign` of -1 they undo what they did to the codec. */

ALWAYS_INLINE bool get_duration(const uint8_t **at, int64_t *duration_ns)
{
    uint64_t stored = take_unsigned(at);
    *duration_ns = (int64_t)stored - 1;
    if (likely(stored - 1 < TIME_LIMIT_NS))
        return true;
    *duration_ns = UNMEASURED;
    return !stored;
}

ALWAYS_INLINE bool get_command(const uint8_t **at, struct codec *codec, struct record *record, int sign)
{
    if (unlikely(!get_duration(at, &record->duration_ns)))
        return false;
    record->slot = (int64_t)take_unsigned(at);
    uint64_t changed = take_unsigned(at);
    struct detail *detail = &codec->recent[changed % RECENT_DETAILS];
    changed /= RECENT_DETAILS;
    if (unlikely(changed)) {
        if (changed >> DETAIL_MEMBERS)
            return false;
        for (; changed; changed &= changed - 1)
            ((int64_t *)detail)[__builtin_ctzll(changed)] += sign * take_signed(at);
        if (detail->api >= API_COUNT || detail->kind >= KIND_COUNT || detail->direction >= DIRECTION_COUNT ||
            detail->dimensions > 3)
            return false;
    }
    record->detail = detail;
    record->api = detail->api;
    record->status = detail->status;
    record->site = detail->site;
    return true;
}

ALWAYS_INLINE bool get_done(const uint8_t **at, struct codec *codec, struct record *record, int sign)
{
    record->slot = (int64_t)take_unsigned(at);
    record->status = 0;
    int64_t time = record->times[QUEUED] = codec->queued_ns += sign * take_signed(at);
#pragma GCC unroll 4
    for (int i = SUBMIT; i < TIME_COUNT; i++)
        record->times[i] = time += (int64_t)take_unsigned(at);
    return true;
}

/* Returns where the record ends, or NULL. */
const uint8_t *get_rare_body(const uint8_t *at, const uint8_t *end, uint64_t kind, struct record *record);

ALWAYS_INLINE bool get_body(const uint8_t **at, const uint8_t *end, struct codec *codec, struct head head,
                            struct record *record, int sign)
{
    bool sound;
    record->time_ns = head.time_ns;
    record->thread = codec->thread;
    record->scope = codec->scope;
    if (head.kind - RECORD_PLAIN_CALL < API_COUNT) {
        record->kind = RECORD_CALL;
        record->api = (int64_t)head.kind - RECORD_PLAIN_CALL;
        record->status = record->site = 0;
        sound = get_duration(at, &record->duration_ns);
    } else if (head.kind == RECORD_COMMAND) {
        record->kind = RECORD_COMMAND;
        sound = get_command(at, codec, record, sign);
    } else if (head.kind == RECORD_DONE) {
        record->kind = RECORD_DONE;
        sound = get_done(at, codec, record, sign);
    } else {
        *at = get_rare_body(*at, end, head.kind, record);
        sound = *at;
    }
    return likely(sound) && likely(*at <= end);
}

/* Puts the codec back as it was before get_body() read from `at`. */
void unget_body(const uint8_t *at, const uint8_t *end, struct codec *codec, struct head head);

/* Brings a fresh codec through the records from `at` on. Returns where the last one that is whole and sound ends. */
const uint8_t *skip_records(const uint8_t *at, const uint8_t *end, struct codec *codec);
