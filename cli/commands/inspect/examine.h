/* Takes one snapshot through all the steps of an inspection. The main thread. */
#pragma once

#include "cli/commands/inspect/measure/edit.h"
#include "cli/commands/inspect/output/output.h"
#include "cli/common/progress.h"

/* With an `edit`, the program's kernel is only timed, and it is the edit that is examined. Exits if that does not run.
 */
struct inspected_kernel examine(const struct clkernel *saved, const struct edit *edit,
                                const struct measure_settings *settings, struct progress_span span);
