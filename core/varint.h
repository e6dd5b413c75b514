/* Variable-length integers (LEB128, zigzag for signed ones), and reading that stays within bounds. Any thread. */
#pragma once

#include "core/base.h"

#include <string.h>

enum { VARINT_MAX_BYTES = 10 };

/* A read past the end sets `bad` and yields zero, so a caller checks once, after its last read. */
struct input {
    const uint8_t *at, *end;
    bool bad;
};

ALWAYS_INLINE uint8_t *put_unsigned(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

ALWAYS_INLINE uint8_t *put_signed(uint8_t *out, int64_t value)
{
    return put_unsigned(out, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

ALWAYS_INLINE uint64_t get_unsigned(struct input *input)
{
    if (likely(input->at < input->end && *input->at < 0x80))
        return *input->at++;
    if (likely(input->end - input->at >= 2 && input->at[1] < 0x80)) {
        input->at += 2;
        return (input->at[-2] & 0x7fU) | (uint64_t)input->at[-1] << 7;
    }
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && input->at < input->end; shift += 7) {
        uint8_t byte = *input->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    input->bad = true;
    return 0;
}

ALWAYS_INLINE int64_t get_signed(struct input *input)
{
    uint64_t value = get_unsigned(input);
    return (int64_t)(value >> 1 ^ -(value & 1));
}

/* A count of things that each take a byte or more, so it cannot exceed what is left. */
static inline size_t get_count(struct input *input)
{
    uint64_t count = get_unsigned(input);
    input->bad |= count > (uint64_t)(input->end - input->at);
    return input->bad ? 0 : count;
}

/* A NUL-terminated string that stays in the input. */
static inline const char *get_text(struct input *input)
{
    const uint8_t *text = input->at, *end = memchr(text, 0, (size_t)(input->end - text));
    if (!end) {
        input->bad = true;
        return "";
    }
    input->at = end + 1;
    return (const char *)text;
}
