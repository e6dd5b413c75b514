#include "core/record_read.h"

__attribute__((noinline)) uint8_t *put_changes(uint8_t *out, struct codec *codec, unsigned index,
                                               const struct detail *detail)
{
    const int64_t *now = (const int64_t *)detail;
    int64_t *before = (int64_t *)&codec->recent[index];
    uint64_t changed = 0;
#pragma GCC unroll 32
    for (int i = 0; i < DETAIL_MEMBERS; i++)
        changed |= (uint64_t)(now[i] != before[i]) << i;
    out = put_unsigned(out, changed * RECENT_DETAILS + index);
    for (; changed; changed &= changed - 1) {
        int i = __builtin_ctzll(changed);
        out = put_signed(out, now[i] - before[i]);
        before[i] = now[i];
    }
    return out;
}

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

struct input get_rare_body(struct input input, uint64_t kind, struct record *record)
{
    record->kind = (enum record_kind)kind;
    if (kind == RECORD_SCOPE) {
        record->duration_ns = get_duration(&input);
        record->inner_ns = get_duration(&input);
        record->ended_scope = (int64_t)take_unsigned(&input);
    } else if (kind == RECORD_CALL) {
        record->duration_ns = get_duration(&input);
        record->api = (int64_t)take_unsigned(&input);
        record->status = take_signed(&input);
        record->site = (int64_t)take_unsigned(&input);
        input.bad |= (uint64_t)record->api >= API_COUNT;
    } else if (kind == RECORD_FAILED) {
        record->kind = RECORD_DONE;
        record->slot = (int64_t)take_unsigned(&input);
        record->status = take_signed(&input);
        input.bad |= !record->status;
    } else if (kind == RECORD_FACT && input.at < input.end) {
        get_fact(&input, &record->fact);
    } else {
        input.bad = true;
    }
    return input;
}

const uint8_t *skip_records(const uint8_t *at, const uint8_t *end, struct codec *codec)
{
    for (struct input input = {at, end}; at < end; at = input.at) {
        struct record record;
        struct head head = get_head(&input, codec);
        if (!head_is_sound(head) || !get_body(&input, codec, head, &record, 1))
            break;
        codec->time_ns = head.time_ns;
    }
    return at;
}
