/* A library that links the loader. With PLUGIN_EARLY or PLUGIN_LATE set, its constructor or destructor uses OpenCL. */
#include "tests/subjects/subject.h"

EXPORTED void plugin_work(long count);

void plugin_work(long count)
{
    struct rig rig;
    rig_open(&rig);
    launch(rig.queue, rig.kernel, count);
    CHECK(clFinish(rig.queue));
    rig_close(&rig);
}

__attribute__((constructor)) static void work_early(void)
{
    if (getenv("PLUGIN_EARLY"))
        plugin_work(3);
}

__attribute__((destructor)) static void work_late(void)
{
    if (getenv("PLUGIN_LATE"))
        plugin_work(4);
}
