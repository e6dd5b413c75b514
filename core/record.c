#include "core/record_read.h"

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

void get_fact(struct input *input, struct fact *fact)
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
