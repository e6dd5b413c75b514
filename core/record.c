#include "core/record.h"

/* 36 years. Keeps all that is computed from times and durations in range. */
#define TIME_LIMIT_NS (INT64_C(1) << 60)

size_t fact_bytes(const struct fact *fact, size_t text_bytes)
{
    size_t bytes = RECORD_MAX_BYTES;
    for (int i = 0; i < FACT_TEXTS; i++)
        bytes += fact->texts[i] ? strnlen(fact->texts[i], text_bytes) : 0;
    return bytes;
}

uint8_t *put_fact(uint8_t *out, struct codec *codec, int64_t time_ns, const struct fact *fact, size_t text_bytes)
{
    size_t values = FACT_VALUES, texts = FACT_TEXTS;
    while (values && !fact->values[values - 1])
        values--;
    while (texts && !fact->texts[texts - 1])
        texts--;
    out = put_unsigned(put_head(out, codec, RECORD_FACT, time_ns), fact->kind);
    out = put_unsigned(out, values);
    for (size_t i = 0; i < values; i++)
        out = put_signed(out, fact->values[i]);
    out = put_unsigned(out, texts);
    for (size_t i = 0; i < texts; i++) {
        if (fact->texts[i])
            out = mempcpy(out, fact->texts[i], strnlen(fact->texts[i], text_bytes));
        *out++ = '\0';
    }
    return out;
}

static void get_fact(struct input *input, struct fact *fact)
{
    fact->kind = (enum fact_kind)get_unsigned(input);
    size_t values = get_count(input);
    for (size_t i = 0; i < FACT_VALUES; i++)
        fact->values[i] = i < values ? get_signed(input) : 0;
    size_t texts = get_count(input);
    for (size_t i = 0; i < FACT_TEXTS; i++)
        fact->texts[i] = i < texts ? get_text(input) : "";
    input->bad |= values > FACT_VALUES || texts > FACT_TEXTS;
}

ALWAYS_INLINE int64_t get_duration(struct input *input)
{
    uint64_t stored = get_unsigned(input);
    input->bad |= stored > TIME_LIMIT_NS;
    return stored ? (int64_t)stored - 1 : UNMEASURED;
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
        input->bad |= (uint64_t)detail->api >= API_COUNT || (uint64_t)detail->kind >= KIND_COUNT ||
                      (uint64_t)detail->direction >= DIRECTION_COUNT || (uint64_t)detail->dimensions > 3;
    }
    record->detail = detail;
    record->api = detail->api;
    record->status = detail->status;
    record->site = detail->site;
}

ALWAYS_INLINE void get_done(struct input *input, struct codec *codec, struct record *record)
{
    record->slot = (int64_t)get_unsigned(input);
    record->status = get_signed(input);
    if (record->status)
        return;
    record->times[QUEUED] = codec->queued_ns += get_signed(input);
    for (int i = SUBMIT; i < TIME_COUNT; i++)
        record->times[i] = record->times[i - 1] + (int64_t)get_unsigned(input);
}

void get_record(struct input *source, struct codec *codec, struct record *record)
{
    /* A local copy stays in registers. */
    struct input local = *source, *input = &local;
    uint64_t kind = get_unsigned(input);
    if (unlikely(kind == RECORD_CONTEXT)) {
        codec->thread = (int64_t)get_unsigned(input);
        codec->scope = (int64_t)get_unsigned(input);
        kind = get_unsigned(input);
    }
    record->kind = (enum record_kind)kind;
    record->thread = codec->thread;
    record->scope = codec->scope;
    record->time_ns = codec->time_ns += get_signed(input);
    input->bad |= (uint64_t)record->time_ns >= TIME_LIMIT_NS;

    if (kind == RECORD_CALL || kind == RECORD_LONG_CALL) {
        record->kind = RECORD_CALL;
        record->duration_ns = get_duration(input);
        record->api = (int64_t)get_unsigned(input);
        record->status = kind == RECORD_LONG_CALL ? get_signed(input) : 0;
        record->site = kind == RECORD_LONG_CALL ? (int64_t)get_unsigned(input) : 0;
        input->bad |= (uint64_t)record->api >= API_COUNT;
    } else if (kind == RECORD_COMMAND) {
        get_command(input, codec, record);
    } else if (kind == RECORD_DONE) {
        get_done(input, codec, record);
    } else if (kind == RECORD_SCOPE) {
        record->duration_ns = get_duration(input);
        record->inner_ns = get_duration(input);
        record->ended_scope = (int64_t)get_unsigned(input);
    } else if (kind == RECORD_FACT) {
        *source = local;
        get_fact(source, &record->fact);
        return;
    } else {
        input->bad = true;
    }
    *source = local;
}
