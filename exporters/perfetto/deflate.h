/*
 * Compresses in zlib's format (RFC 1950 and 1951), for a writer that knows which of its bytes repeat. One thread.
 *
 * The search for repeats is most of zlib's work, and this has none: a phrase is looked up whole, and all else is taken
 * as it is. Nor does it make a second pass, since each block has the Huffman codes that would have suited the last.
 */
#pragma once

#include "core/base/base.h"

enum {
    DEFLATE_BLOCK_BYTES = 128 * 1024,
    DEFLATE_MOST_AT_ONCE = 8 * 1024, /* may be written between two looks at deflater_is_full() */
};

struct deflater;

/* NULL if memory is short. It is freed with free(). */
struct deflater *deflater_create(void);

/* Where the caller writes the next bytes, before it hands them over with the functions below. */
uint8_t *deflater_next(struct deflater *deflater);

/* Takes the bytes up to `end` one by one. */
void deflater_take_bytes(struct deflater *deflater, const uint8_t *end);

/* Takes the bytes up to `end` if they have lately come in just this form. Either way it remembers them. */
bool deflater_try_phrase(struct deflater *deflater, const uint8_t *end);

static inline void deflater_take_phrase(struct deflater *deflater, const uint8_t *end)
{
    if (!deflater_try_phrase(deflater, end))
        deflater_take_bytes(deflater, end);
}

/* Whether it is time for deflater_finish(). The first blocks are short, so that the codes soon suit the data. */
bool deflater_is_full(const struct deflater *deflater);

struct deflated {
    const uint8_t *bytes;
    size_t size;
};

/* Ends a zlib stream, which lasts until the next bytes are taken. Those start another. */
struct deflated deflater_finish(struct deflater *deflater);
