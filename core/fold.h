/* Reads all lanes of a store or a capture in time order, and hands each record to a sink. One thread at a time. */
#pragma once

#include "core/record.h"

struct chunk_view {
    const uint8_t *bytes;
    uint32_t length;
    bool sealed; /* it will not grow, and another chunk follows */
};

struct source {
    void *context;
    int64_t (*count_lanes)(void *context);
    /* Asking for a lane's next chunk gives up the one before. False if there is no such chunk. */
    bool (*view_chunk)(void *context, int64_t lane, int64_t sequence, struct chunk_view *view);
};

struct sink {
    void *context;
    /* May return false, unless `last_try`, to be offered the record again after those of other lanes. */
    bool (*take)(void *context, const struct record *record, bool last_try);
};

/* Of the first record of a lane that has not been folded. */
struct place {
    int64_t sequence, offset;
};

struct cursor {
    int64_t due_ns; /* of `head` */
    bool loaded, deferred;
    int64_t lane;
    struct place place;
    const uint8_t *chunk_bytes;
    struct input input;
    struct record head;
    struct codec codec;
};

/* All zeros but `source` is a fold at the start. */
struct fold {
    struct source source;
    LIST(struct cursor *) cursors, heap;
    int64_t folded_bytes;
    bool damaged; /* a record could not be read, and its lane stops there */
};

/* Folds records up to `until_ns`. True if it stopped early, after `most` of them. */
bool fold_run(struct fold *fold, struct sink sink, int64_t until_ns, int64_t most);

/* Saves or restores how far each lane has been folded. */
void fold_save(const struct fold *fold, FILE *out);
void fold_load(struct fold *fold, struct input *input);

void fold_free(struct fold *fold);
