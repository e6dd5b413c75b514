/* Profiles as JSON, both ways. docs/profile.schema.json describes the document. Any thread. */
#pragma once

#include "core/profile/profile.h"
#include "core/store/meter.h"
#include "exporters/common/stream.h"

/* A struct as JSON, on one line, in the C locale. A tree of jansson's values would take many times as long. */
void line_add_fields(struct line *line, const struct layout *layout, const void *object);

/* The same for one member of a struct. */
void line_add_member(struct line *line, const struct field *field, const void *member);

void line_add_sizes(struct line *line, const struct sizes *sizes);

struct json_input {
    struct meter meter;
    bool skips_events; /* they count as omitted */
    bool is_foreign;   /* set for JSON that is valid but not ours */
};

/* Reads a profile into a zeroed struct. Returns NULL, or on the heap the words that follow the file's name. */
char *json_read_profile(FILE *in, struct profile *profile, struct json_input *input);
