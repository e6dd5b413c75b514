/* Tells how far a long piece of work has come, as a part of some larger one. All zeros tells no one. One thread. */
#pragma once

#include "core/base/base.h"

struct meter {
    void (*show)(double share); /* of the larger work */
    double start, length;       /* the part of that which this piece is */
};

static inline void meter_show(struct meter meter, int64_t done, int64_t all)
{
    if (meter.show)
        meter.show(meter.start + meter.length * (double)clamp64(done, 0, all) / ((double)max64(all, 0) + 1));
}

/* Splits off the first `share` of the piece, and leaves the rest in `*meter`. */
static inline struct meter meter_take(struct meter *meter, double share)
{
    struct meter first = {meter->show, meter->start, meter->length * share};
    meter->start += first.length;
    meter->length -= first.length;
    return first;
}
