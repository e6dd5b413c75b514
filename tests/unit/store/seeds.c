#include "core/base/text.h"
#include "exporters/formats.h"
#include "tests/unit/store/bench.h"

/* With SEED_FOLDER set, these also become the fuzzer's first inputs: killed, whole, at a checkpoint, and with a gap. */
Test(store, seeds_for_the_fuzzer_are_sound)
{
    for (int kind = 0; kind < 4; kind++) {
        struct bench bench;
        open_bench(&bench, 6, kind == 2 ? 4 * KIB : kind == 3 ? 80 * KIB : GIB);
        bench.summarizes = kind != 1;
        for (int i = 0; i < 100 || (kind == 2 && !bench.live.store->pool.file.status.checkpoint); i++)
            step(&bench);
        while (kind == 3 && !bench.live.store->pool.file.status.timeline_end)
            step(&bench);
        if (kind % 2)
            run_to_the_end(&bench, 0);
        expect_truth_in_file(&bench);
        const char *folder = getenv("SEED_FOLDER");
        /* Without the hole at the end, on which nearly all mutations would be spent. */
        long used_bytes = bench.live.store->pool.file.status.blocks * SMALL_BLOCK_BYTES;
        char *copy = folder ? text_format("head -c %ld %s >%s/capture/%d", used_bytes, bench.path, folder, kind) : NULL;
        char *json = folder ? text_format("%s/profile/seed", folder) : NULL;
        cr_assert(!folder ||
                  (!system(copy) &&
                   (kind != 1 || !export_file(exporters, &(struct export_job){&bench.live.main.profile}, json))));
        free(copy);
        free(json);
        close_bench(&bench);
    }
}
