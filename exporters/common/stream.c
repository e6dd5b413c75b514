#include "exporters/common/stream.h"

#include "core/base/text.h"

#include <stdlib.h>

void line_flush(struct line *line)
{
    fwrite_unlocked(line->bytes, 1, (size_t)(line->at - line->bytes), line->out);
    line->at = line->bytes;
}

void line_add_long(struct line *line, const char *text, size_t length)
{
    line_flush(line);
    fwrite_unlocked(text, 1, length, line->out);
}

void line_add_number(struct line *line, int64_t number, const char *unmeasured)
{
    if (unlikely(number == UNMEASURED))
        line_add(line, unmeasured);
    else
        line->at = put_number(line_room(line, NUMBER_BYTES), number);
}

char *put_long_number(char *out, int64_t number)
{
    if (number < 0) {
        *out = '-';
        return put_number(out + 1, -number);
    }
    out = put_number(out, number / NINE_DIGITS);
    return put_spread_digits(out, spread_digits((uint64_t)number % NINE_DIGITS), 0);
}

static void add_escaped(struct line *line, char byte)
{
    static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *found = strchr(special, byte);
    char escape[8] = {byte};
    if (found)
        snprintf(escape, sizeof escape, "\\%c", letters[found - special]);
    else if ((uint8_t)byte < ' ')
        snprintf(escape, sizeof escape, "\\u%04X", byte);
    line_add(line, byte == '<' ? "\\u003c" : escape);
}

static const bool is_plain[UINT8_MAX + 1] = {
    [' ' ... '"' - 1] = true, ['"' + 1 ... '<' - 1] = true, ['<' + 1 ... '\\' - 1] = true, ['\\' + 1 ... '~'] = true};

void line_add_json_text(struct line *line, const char *text)
{
    if (!text) {
        line_add(line, "null");
        return;
    }
    /*
     * Most texts are short and need no escape, which the copy itself finds out. Without this, a profiled run of 10,000
     * launches takes 33% more instructions.
     */
    char *out = line->at, *end = line->bytes + sizeof line->bytes - 1;
    const char *at = text;
    if (out < end)
        for (*out++ = '"'; out < end && is_plain[(uint8_t)*at]; at++)
            *out++ = *at;
    if (likely(!*at && out < end)) {
        *out++ = '"';
        line->at = out;
        return;
    }
    char *valid = text_copy(text);
    line->short_of_memory |= !valid;
    line_add(line, "\"");
    for (at = valid; at && *at; at++)
        add_escaped(line, *at);
    line_add(line, "\"");
    free(valid);
}
