/* Decodes records. It is inline so that the fold's loop is one function. Failure sets input->bad. */
#pragma once

#include "core/record.h"

/* 36 years. Keeps all that is computed from times and durations in range. */
#define TIME_LIMIT_NS (INT64_C(1) << 60)

void get_fact(struct input *input, struct fact *fact);

ALWAYS_INLINE int64_t get_duration(struct input *input)
{
    uint64_t stored = get_unsigned(input);
    if (likely(stored - 1 < TIME_LIMIT_NS))
        return (int64_t)stored - 1;
    input->bad |= stored != 0;
    return UNMEASURED;
}

ALWAYS_INLINE void get_command(struct input *input, struct codec *codec, struct record *record)
{
    record->duration_ns = get_duration(input);
    record->slot = (int64_t)get_unsigned(input);
    uint64_t changed = get_unsigned(input);
    struct detail *detail = &codec->recent[changed % RECENT_DETAILS];
    changed /= RECENT_DETAILS;
    if (unlikely(changed)) {
        input->bad |= changed >> DETAIL_MEMBERS != 0;
        for (; changed && !input->bad; changed &= changed - 1)
            ((int64_t *)detail)[__builtin_ctzll(changed)] += get_signed(input);
        input->bad |= detail->api >= API_COUNT || detail->kind >= KIND_COUNT || detail->direction >= DIRECTION_COUNT ||
                      detail->dimensions > 3;
    }
    record->detail = detail;
    record->api = detail->api;
    record->status = detail->status;
    record->site = detail->site;
}

ALWAYS_INLINE void get_done(struct input *input, struct codec *codec, struct record *record)
{
    record->slot = (int64_t)get_unsigned(input);
    record->status = 0;
    int64_t time = record->times[QUEUED] = codec->queued_ns += get_signed(input);
#pragma GCC unroll 4
    for (int i = SUBMIT; i < TIME_COUNT; i++)
        record->times[i] = time += (int64_t)get_unsigned(input);
}

ALWAYS_INLINE void get_rare_body(struct input *input, struct record *record)
{
    if (record->kind == RECORD_SCOPE) {
        record->duration_ns = get_duration(input);
        record->inner_ns = get_duration(input);
        record->ended_scope = (int64_t)get_unsigned(input);
    } else if (record->kind == RECORD_CALL) {
        record->duration_ns = get_duration(input);
        record->api = (int64_t)get_unsigned(input);
        record->status = get_signed(input);
        record->site = (int64_t)get_unsigned(input);
        input->bad |= (uint64_t)record->api >= API_COUNT;
    } else if (record->kind == RECORD_FAILED) {
        record->kind = RECORD_DONE;
        record->slot = (int64_t)get_unsigned(input);
        record->status = get_signed(input);
        input->bad |= !record->status;
    } else if (record->kind == RECORD_FACT) {
        /* A copy, so that the caller's stays in registers. */
        struct input rest = *input;
        get_fact(&rest, &record->fact);
        *input = rest;
    } else {
        input->bad = true;
    }
}

/* Reads one record, and the context before it. `record` must be the one that the last was read into. */
ALWAYS_INLINE void get_record(struct input *input, struct codec *codec, struct record *record)
{
    uint64_t kind = get_unsigned(input);
    if (unlikely(kind == RECORD_CONTEXT)) {
        record->thread = codec->thread = (int64_t)get_unsigned(input);
        record->scope = codec->scope = (int64_t)get_unsigned(input);
        kind = get_unsigned(input);
    }
    record->time_ns = codec->time_ns += get_signed(input);
    if (unlikely((uint64_t)record->time_ns >= TIME_LIMIT_NS || kind >= RECORD_PLAIN_CALL + API_COUNT)) {
        input->bad = true;
    } else if (kind >= RECORD_PLAIN_CALL) {
        record->kind = RECORD_CALL;
        record->duration_ns = get_duration(input);
        record->api = (int64_t)kind - RECORD_PLAIN_CALL;
        record->status = record->site = 0;
    } else if (kind == RECORD_COMMAND) {
        record->kind = RECORD_COMMAND;
        get_command(input, codec, record);
    } else if (kind == RECORD_DONE) {
        record->kind = RECORD_DONE;
        get_done(input, codec, record);
    } else {
        record->kind = (enum record_kind)kind;
        get_rare_body(input, record);
    }
}
