/*
 * Decodes records. One thread at a time per codec. Failure sets input->bad.
 *
 * Decoding a record leaves the codec as it was, so that it can be decoded again. codec_accept() moves past it.
 *
 * Bounds are checked once per record and not per byte, so RECORD_MAX_BYTES past the end of the input must be readable.
 */
#pragma once

#include "core/format/record.h"

/* 36 years. Keeps all that is computed from times and durations in range. */
#define TIME_LIMIT_NS (INT64_C(1) << 60)

struct head {
    uint64_t kind;
    int64_t time_ns;
};

/* Reads a record's kind and time, and the context before it. Reading the same again does no harm. */
ALWAYS_INLINE struct head get_head(struct input *input, struct codec *codec)
{
    uint64_t kind = take_unsigned(input);
    if (unlikely(kind == RECORD_CONTEXT)) {
        codec->thread = (int64_t)take_unsigned(input);
        codec->scope = (int64_t)take_unsigned(input);
        kind = take_unsigned(input);
    }
    return (struct head){kind, codec->time_ns + take_signed(input)};
}

static inline bool head_is_sound(struct head head)
{
    return (uint64_t)head.time_ns < TIME_LIMIT_NS;
}

ALWAYS_INLINE int64_t get_duration(struct input *input)
{
    uint64_t stored = take_unsigned(input);
    if (likely(stored - 1 < TIME_LIMIT_NS))
        return (int64_t)stored - 1;
    input->bad |= stored != 0;
    return UNMEASURED;
}

/* Applies the differences that follow to a recent detail, in codec->changed. */
ALWAYS_INLINE void get_changes(struct input *input, struct codec *codec, unsigned recent, uint64_t changed_words)
{
    struct detail *detail = &codec->changed;
    *detail = codec->recent[recent];
    for (; changed_words && !input->bad && input->at < input->end; changed_words &= changed_words - 1) {
        int word = __builtin_ctzll(changed_words);
        int64_t difference = take_signed(input);
        if (word < DETAIL_MEMBERS)
            ((int64_t *)detail)[word] += difference;
    }
    input->bad |= changed_words || detail->api >= FUNCTION_LIMIT || detail->kind >= KIND_COUNT ||
                  detail->direction >= DIRECTION_COUNT || detail->dimensions > 3;
}

ALWAYS_INLINE void get_command(struct input *input, struct codec *codec, struct record *record)
{
    record->kind = RECORD_COMMAND;
    record->duration_ns = get_duration(input);
    record->slot = (int64_t)take_unsigned(input);
    uint64_t stored = take_unsigned(input);
    record->replaces = stored % RECENT_DETAILS;
    const struct detail *detail = &codec->recent[record->replaces];
    if (unlikely(stored >= RECENT_DETAILS)) {
        get_changes(input, codec, record->replaces, stored / RECENT_DETAILS);
        detail = &codec->changed;
    }
    record->detail = detail;
    record->api = detail->api;
    record->status = detail->status;
    record->site = detail->site;
}

ALWAYS_INLINE void get_call(struct input *input, struct record *record)
{
    record->duration_ns = get_duration(input);
    record->api = (int64_t)take_unsigned(input);
    record->status = take_signed(input);
    record->site = (int64_t)take_unsigned(input);
    input->bad |= (uint64_t)record->api >= FUNCTION_LIMIT;
    record->kind = record->api < API_COUNT ? RECORD_CALL : RECORD_UNKNOWN;
}

static inline bool is_end_of_command(struct head head)
{
    return head.kind == RECORD_DONE || head.kind == RECORD_FAILED;
}

ALWAYS_INLINE void get_end(struct input *input, const struct codec *codec, struct head head, struct record *record)
{
    record->kind = RECORD_DONE;
    record->slot = (int64_t)take_unsigned(input);
    if (unlikely(head.kind == RECORD_FAILED)) {
        record->status = take_signed(input);
        input->bad |= !record->status;
        return;
    }
    record->status = 0;
    int64_t time = record->times[QUEUED] = codec->queued_ns + take_signed(input);
#pragma GCC unroll 4
    for (int i = SUBMIT; i < TIME_COUNT; i++)
        record->times[i] = time += (int64_t)take_unsigned(input);
}

/* The input goes by value, so that the caller's stays in registers. */
struct input get_rare_body(struct input input, uint64_t kind, struct record *record);

/* False if the record makes no sense, or runs past the end. */
ALWAYS_INLINE bool get_body(struct input *input, struct codec *codec, struct head head, struct record *record)
{
    record->time_ns = head.time_ns;
    record->thread = codec->thread;
    record->scope = codec->scope;
    if (head.kind - RECORD_PLAIN_CALL < API_COUNT) {
        record->kind = RECORD_CALL;
        record->api = (int64_t)head.kind - RECORD_PLAIN_CALL;
        record->status = record->site = 0;
        record->duration_ns = get_duration(input);
    } else if (head.kind == RECORD_CALL) {
        get_call(input, record);
    } else if (head.kind == RECORD_COMMAND) {
        get_command(input, codec, record);
    } else if (is_end_of_command(head)) {
        get_end(input, codec, head, record);
    } else {
        *input = get_rare_body(*input, head.kind, record);
    }
    return likely(!input->bad) && likely(input->at <= input->end);
}

/* Makes the record that was just decoded the one that the next differs from. */
ALWAYS_INLINE void codec_accept(struct codec *codec, struct head head, const struct record *record)
{
    codec->time_ns = head.time_ns;
    if (head.kind == RECORD_DONE)
        codec->queued_ns = record->times[QUEUED];
    if (head.kind == RECORD_COMMAND && unlikely(record->detail == &codec->changed))
        codec->recent[record->replaces] = codec->changed;
}

/* Decodes what put_fact() wrote. Its texts stay in the input. */
void get_fact(struct input *input, struct fact *fact);

/* Brings a fresh codec through the records from `at` on. Returns where the last one that is whole and sound ends. */
const uint8_t *skip_records(const uint8_t *at, const uint8_t *end, struct codec *codec);
