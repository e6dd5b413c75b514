/* Writes numbers and JSON strings fast, for lists too long to build in memory. One thread per stream. */
#pragma once

#include "core/base/base.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

/*
 * Gathers small pieces. Flush it before writing to `out` in any other way. With a call to stdio for each piece, a
 * profiled run of 10,000 launches takes 43% more instructions.
 */
struct line {
    FILE *out;
    char *at;
    bool short_of_memory;
    char bytes[8192];
};

static inline void line_start(struct line *line, FILE *out)
{
    line->out = out;
    line->short_of_memory = false;
    line->at = line->bytes;
}

void line_flush(struct line *line);
void line_add_long(struct line *line, const char *text, size_t length);

/* Where a short piece of up to `length` bytes goes. The caller moves `at` past what it writes. */
ALWAYS_INLINE char *line_room(struct line *line, size_t length)
{
    if (unlikely(length > (size_t)(line->bytes + sizeof line->bytes - line->at)))
        line_flush(line);
    return line->at;
}

ALWAYS_INLINE void line_add(struct line *line, const char *text)
{
    size_t length = strlen(text);
    if (unlikely(length > sizeof line->bytes))
        line_add_long(line, text, length);
    else
        line->at = mempcpy(line_room(line, length), text, length);
}

/* The smallest number that has so many, and the room that put_number() needs. */
enum { NINE_DIGITS = 100000000, NUMBER_BYTES = 32 };

/* The eight digits of a number below 10^8, one to a byte with the first lowest. Each step halves all groups at once. */
ALWAYS_INLINE uint64_t spread_digits(uint64_t number)
{
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - tens * 10) << 8;
}

ALWAYS_INLINE char *put_spread_digits(char *out, uint64_t digits, int skipped)
{
    digits = htole64((digits | 0x3030303030303030) >> 8 * skipped);
    memcpy(out, &digits, sizeof digits);
    return out + 8 - skipped;
}

char *put_long_number(char *out, int64_t number);

/*
 * Writes any number but UNMEASURED, and returns its end. In a profiled run of 10,000 launches, a loop over the digits
 * takes 8% more instructions, sprintf() 100% more, and doing without the case of a single digit 4% more.
 */
ALWAYS_INLINE char *put_number(char *out, int64_t number)
{
    if ((uint64_t)number < 10) {
        *out = (char)('0' + number);
        return out + 1;
    }
    if ((uint64_t)number >= NINE_DIGITS)
        return put_long_number(out, number);
    uint64_t digits = spread_digits((uint64_t)number);
    return put_spread_digits(out, digits, __builtin_ctzll(digits) / 8);
}

/* Writes `unmeasured` in place of UNMEASURED. */
void line_add_number(struct line *line, int64_t number, const char *unmeasured);

/* A JSON string that is also safe inside an HTML script element, or null. */
void line_add_json_text(struct line *line, const char *text);
