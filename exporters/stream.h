/* Writes numbers and JSON strings fast, for lists too long to build in memory. One thread per stream. */
#pragma once

#include "core/base.h"

#include <stdio.h>
#include <string.h>

/* Gathers small pieces, so that stdio is called seldom. Flush it before writing to `out` in any other way. */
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

ALWAYS_INLINE void line_add_bytes(struct line *line, const char *text, size_t length)
{
    char *out = line->at;
    if (unlikely(length > (size_t)(line->bytes + sizeof line->bytes - out))) {
        line_add_long(line, text, length);
        return;
    }
    memcpy(out, text, length);
    line->at = out + length;
}

ALWAYS_INLINE void line_add(struct line *line, const char *text)
{
    line_add_bytes(line, text, strlen(text));
}

/* Writes `unmeasured` in place of UNMEASURED. */
void line_add_number(struct line *line, int64_t number, const char *unmeasured);

/* A JSON string that is also safe inside an HTML script element, or null. */
void line_add_json_text(struct line *line, const char *text);
