#include "core/format/decode.h"

void get_fact(struct input *input, struct fact *fact)
{
    fact->kind = (enum fact_kind)get_unsigned(input);
    struct fact_members members = fact_members(fact);
    for (size_t i = 0, stored = get_count(input); i < stored || i < members.number_count; i++) {
        int64_t number = i < stored ? get_signed(input) : 0;
        if (i < members.number_count)
            members.numbers[i] = number;
    }
    for (size_t i = 0, stored = get_count(input); i < stored || i < members.text_count; i++) {
        const char *text = i < stored ? get_text(input) : "";
        if (i < members.text_count)
            members.texts[i] = text;
    }
}

static void get_sized_body(struct input *input, struct record *record)
{
    size_t length = get_count(input);
    struct input body = {input->at, input->at + length};
    input->at = body.end;
    if (record->kind >= RECORD_UNKNOWN) {
        record->kind = RECORD_UNKNOWN;
        return;
    }
    size_t offset = get_unsigned(&body);
    record->piece = (struct fact_piece){offset, (size_t)(body.end - body.at), body.at};
    if (record->kind == RECORD_FACT && !offset)
        get_fact(&body, &record->fact);
    input->bad |= body.bad;
}

struct input get_rare_body(struct input input, uint64_t kind, struct record *record)
{
    record->kind = (enum record_kind)kind;
    if (kind == RECORD_SCOPE) {
        record->duration_ns = get_duration(&input);
        record->inner_ns = get_duration(&input);
        record->ended_scope = (int64_t)take_unsigned(&input);
    } else if (kind == RECORD_VERSION1_FACT && input.at < input.end) {
        record->kind = RECORD_FACT;
        record->piece.offset = 0;
        get_fact(&input, &record->fact);
    } else if (kind >= RECORD_FACT && kind < RECORD_PLAIN_CALL && input.at < input.end) {
        get_sized_body(&input, record);
    } else if (kind - RECORD_PLAIN_CALL < FUNCTION_LIMIT) {
        record->kind = RECORD_UNKNOWN;
        get_duration(&input);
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
        if (!head_is_sound(head) || !get_body(&input, codec, head, &record))
            break;
        codec_accept(codec, head, &record);
    }
    return at;
}
