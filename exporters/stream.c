#include "exporters/stream.h"

#include "exporters/json.h"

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

void line_add_number(struct line *line, int64_t number, const char *unmeasured)
{
    enum { ROOM = 24 };
    if (number == UNMEASURED) {
        line_add(line, unmeasured);
        return;
    }
    if (unlikely(line->bytes + sizeof line->bytes - line->at < ROOM))
        line_flush(line);
    char digits[2 * ROOM], *end = digits + ROOM, *first = end;
    uint64_t rest = (uint64_t)(number < 0 ? -number : number);
    do {
        unsigned pair = (unsigned)(rest % 100);
        rest /= 100;
        *--first = (char)('0' + pair % 10);
        *--first = (char)('0' + pair / 10);
    } while (rest);
    first += *first == '0';
    if (number < 0)
        *--first = '-';
    /* A copy of fixed size is a few moves, where one of the exact size is a call. */
    memcpy(line->at, first, ROOM);
    line->at += end - first;
}

static bool is_plain(const char *text)
{
    for (; *text; text++)
        if (*text < ' ' || *text > '~' || *text == '"' || *text == '\\' || *text == '<')
            return false;
    return true;
}

void line_add_json_text(struct line *line, const char *text)
{
    if (text && is_plain(text)) {
        line_add(line, "\"");
        line_add(line, text);
        line_add(line, "\"");
        return;
    }
    if (!text) {
        line_add(line, "null");
        return;
    }
    line_flush(line);
    line->short_of_memory |= !json_print(json_from_text(text), line->out);
}
