#include "exporters/stream.h"

#include "exporters/json.h"

#include <endian.h>

void line_flush(struct line *line)
{
    fwrite_unlocked(line->bytes, 1, (size_t)(line->at - line->bytes), line->out);
    line->at = line->bytes;
}

void line_add_long(struct line *line, const char *text, size_t length)
{
    line_flush(line);
    if (length > sizeof line->bytes)
        fwrite_unlocked(text, 1, length, line->out);
    else
        line->at = mempcpy(line->at, text, length);
}

/* The eight digits of a number below 10^8, one to a byte with the first lowest. Each step halves all groups at once. */
static uint64_t spread_digits(uint64_t number)
{
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - tens * 10) << 8;
}

/* Writes 8 bytes at least. */
static char *put_digits(char *out, uint64_t number)
{
    const uint64_t eight_digits = 100000000;
    uint64_t digits = spread_digits(number % eight_digits);
    int zero_bits = number < eight_digits ? __builtin_ctzll(digits | UINT64_C(1) << 56) & ~7 : 0;
    if (number >= eight_digits)
        out = put_digits(out, number / eight_digits);
    digits = htole64((digits | 0x3030303030303030) >> zero_bits);
    memcpy(out, &digits, sizeof digits);
    return out + sizeof digits - zero_bits / 8;
}

void line_add_number(struct line *line, int64_t number, const char *unmeasured)
{
    enum { ROOM = 32 };
    if (unlikely(number == UNMEASURED)) {
        line_add(line, unmeasured);
        return;
    }
    if (unlikely(line->bytes + sizeof line->bytes - line->at < ROOM))
        line_flush(line);
    char *out = line->at;
    *out = '-';
    line->at = put_digits(out + (number < 0), (uint64_t)(number < 0 ? -number : number));
}

void line_add_json_text(struct line *line, const char *text)
{
    if (!text) {
        line_add(line, "null");
        return;
    }
    /* Most texts are short and need no escape, which the copy itself finds out. */
    char *out = line->at, *end = line->bytes + sizeof line->bytes - 1;
    const char *at = text;
    if (out < end)
        for (*out++ = '"'; out < end && *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\' && *at != '<'; at++)
            *out++ = *at;
    if (likely(!*at && out < end)) {
        *out++ = '"';
        line->at = out;
        return;
    }
    line_flush(line);
    line->short_of_memory |= !json_print(json_from_text(text), line->out);
}
