#include "exporters/json/json_pieces.h"

#include "core/base/text.h"

#include <inttypes.h>

static void give_up(struct json_pieces *pieces, char *problem)
{
    if (pieces->has_failed)
        free(problem);
    else
        pieces->problem = problem;
    pieces->has_failed = true;
}

static char *describe_invalid(int64_t line, int64_t column, const char *why)
{
    return text_format("is not valid JSON: line %" PRId64 ", column %" PRId64 ": %s", line, column, why);
}

static int64_t column_of(const struct json_pieces *pieces)
{
    return pieces->read_bytes - pieces->line_start_bytes;
}

static void refuse_next(struct json_pieces *pieces, const char *why)
{
    give_up(pieces, pieces_peek(pieces) == EOF
                        ? text_format("is cut short: its JSON stops at line %" PRId64, pieces->lines + 1)
                        : describe_invalid(pieces->lines + 1, column_of(pieces) + 1, why));
}

ALWAYS_INLINE void count_read(struct json_pieces *pieces, int letter)
{
    pieces->read_bytes++;
    if (unlikely(letter == '\n')) {
        pieces->lines++;
        pieces->line_start_bytes = pieces->read_bytes;
    }
}

static bool is_space(int letter)
{
    return letter == ' ' || letter == '\n' || letter == '\t' || letter == '\r';
}

int pieces_peek(struct json_pieces *pieces)
{
    if (pieces->has_failed)
        return 0;
    int letter;
    while (is_space(letter = getc_unlocked(pieces->in)))
        count_read(pieces, letter);
    return letter == EOF ? EOF : ungetc(letter, pieces->in);
}

static bool accept(struct json_pieces *pieces, char wanted)
{
    bool found = pieces_peek(pieces) == wanted;
    if (found)
        count_read(pieces, getc_unlocked(pieces->in));
    return found;
}

static char closing(char bracket)
{
    return bracket == '[' ? ']' : '}';
}

bool pieces_enter(struct json_pieces *pieces, char bracket)
{
    if (!accept(pieces, bracket))
        refuse_next(pieces, bracket == '[' ? "'[' expected" : "'{' expected");
    return !accept(pieces, closing(bracket)) && !pieces->has_failed;
}

bool pieces_go_on(struct json_pieces *pieces, char bracket)
{
    meter_show(pieces->meter, pieces->read_bytes, pieces->all_bytes);
    if (accept(pieces, ','))
        return true;
    if (!accept(pieces, closing(bracket)))
        refuse_next(pieces, bracket == '[' ? "',' or ']' expected" : "',' or '}' expected");
    return false;
}

/* A value ends before the first separator that is outside its strings and brackets. */
ALWAYS_INLINE void read_value(struct json_pieces *pieces, bool keeps_text)
{
    bool in_string = false, is_escaped = false;
    int64_t depth = 0;
    pieces->text.count = 0;
    for (int letter; !pieces->has_failed; count_read(pieces, letter)) {
        letter = getc_unlocked(pieces->in);
        if (unlikely(letter == EOF)) {
            refuse_next(pieces, NULL);
        } else if (in_string) {
            in_string = is_escaped || letter != '"';
            is_escaped = !is_escaped && letter == '\\';
        } else if (!depth && (letter == ',' || letter == ':' || letter == ']' || letter == '}')) {
            ungetc(letter, pieces->in);
            return;
        } else {
            in_string = letter == '"';
            depth += (letter == '[' || letter == '{') - (letter == ']' || letter == '}');
        }
        if (keeps_text && unlikely(!list_add(&pieces->text, (char)letter)))
            give_up(pieces, NULL);
    }
}

json_t *pieces_parse(struct json_pieces *pieces)
{
    int64_t lines = pieces->lines, column = column_of(pieces);
    read_value(pieces, true);
    json_error_t error;
    json_t *value =
        json_loadb(pieces->text.count ? pieces->text.items : "", pieces->text.count, JSON_DECODE_ANY, &error);
    if (pieces->has_failed) {
        json_decref(value);
        return NULL;
    }
    if (!value && json_error_code(&error) == json_error_null_character)
        give_up(pieces,
                text_format("is a damaged profile: a string on line %" PRId64 " holds \\u0000", lines + error.line));
    else if (!value)
        give_up(pieces,
                describe_invalid(lines + error.line, error.column + (error.line == 1 ? column : 0), error.text));
    return value;
}

json_t *pieces_parse_key(struct json_pieces *pieces)
{
    if (pieces_peek(pieces) != '"')
        refuse_next(pieces, "string expected");
    json_t *key = pieces_parse(pieces);
    if (accept(pieces, ':'))
        return key;
    refuse_next(pieces, "':' expected");
    json_decref(key);
    return NULL;
}

void pieces_skip(struct json_pieces *pieces)
{
    read_value(pieces, false);
}

void pieces_finish(struct json_pieces *pieces)
{
    if (pieces_peek(pieces) != EOF)
        refuse_next(pieces, "end of file expected");
    list_free(&pieces->text);
}
