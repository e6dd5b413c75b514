/* However a program comes by OpenCL, each command is counted once. */
#include "tests/end_to_end/harness.h"

SUITE(loading);

#define OLD_LOADER "LD_LIBRARY_PATH=$BUILD/tests/old OCL_ICD_VENDORS=$MOCK "
#define FIVE "subject script 5{ launch=work } finish"

static void expect_launches(int count)
{
    expect("(launches | is(%d)), (commands[] | .succeeded == .count), (api(\"clEnqueueNDRangeKernel\").count | is(%d))",
           count, count);
}

Test(loading, a_loader_opened_under_any_name_and_closed_again)
{
    run("profiled opener libOpenCL.so.1 libOpenCL.so $(ldd $BUILD/tests/subject | awk '/libOpenCL/ { print $3 }')");
    expect_launches(15);
    expect("all_timed, api(\"clGetPlatformIDs\").count == 3");
}

Test(loading, a_local_plugin)
{
    run("profiled opener $BUILD/tests/libplugin.so $BUILD/tests/libplugin.so");
    expect_launches(10);
}

/* As a Python wheel does it. The new name has the length of the old. */
#define RENAME(loader)                                                                                                 \
    "sed s/libOpenCL.so.1/libOpenCL-ab.1/g " loader " >libOpenCL-ab.1 && sed s/libOpenCL.so.1/libOpenCL-ab.1/g "       \
    "$BUILD/tests/libplugin.so >plugin.so && export LD_LIBRARY_PATH=$PWD${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} && "

Test(loading, a_plugin_with_a_renamed_loader_beside_the_systems)
{
    run(RENAME("$(ldd $BUILD/tests/subject | awk '/libOpenCL/ { print $3 }')") "on_mock profiled opener ./plugin.so "
                                                                               "libOpenCL.so.1 ./plugin.so");
    expect_launches(15);
    expect("api(\"clGetPlatformIDs\").count == 3");
}

Test(loading, a_plugin_with_a_renamed_loader_that_takes_no_layers)
{
    run(RENAME("$BUILD/tests/old/libOpenCL.so.1") "OCL_ICD_VENDORS=$MOCK profiled opener ./plugin.so");
    expect_launches(5);
}

Test(loading, a_linked_loader_without_layers_versions_or_newer_functions)
{
    run(OLD_LOADER "profiled subject script 5{ launch=work } finish");
    expect_launches(5);
    expect("kernel(\"work\").time_ns.total == 5000, api(\"clGetPlatformIDs\").count == 1");
}

Test(loading, a_vendors_library_linked_directly)
{
    run("LD_LIBRARY_PATH=$BUILD/tests/vendor profiled " FIVE);
    expect_launches(5);
}

Test(loading, a_program_that_cannot_be_profiled_gets_one_line)
{
    run(OLD_LOADER "profiled opener libOpenCL.so.1");
    cr_expect_eq(count_lines("err"), 1);
    expect_part("err", "did not load clprof as a layer");
}

Test(loading, preloaded_twice)
{
    run("cp $LIBRARY copy.so && ALSO=$LIBRARY:$PWD/copy.so profiled " FIVE
        " && ALSO=$PWD/copy.so CLPROF_OUTPUT=opened.json profiled opener libOpenCL.so.1 && ls *.json");
    expect_output("opened.json\nrun.json\n");
    expect_launches(5);
    expect_in("opened.json", "launches == 5");
}

Test(loading, preloaded_and_named_as_a_layer)
{
    run("cp $LIBRARY copy.so && OPENCL_LAYERS=$PWD/copy.so:$LIBRARY profiled " FIVE " && ls *.json");
    expect_output("run.json\n");
    expect_launches(5);
}

Test(loading, named_only_as_a_layer)
{
    run("OPENCL_LAYERS=$LIBRARY CLPROF_OUTPUT=run.json " FIVE);
    expect_launches(5);
}

Test(loading, another_layer_still_works_and_in_children_too)
{
    run("OPENCL_LAYERS=$BUILD/tests/libother_layer.so on_mock profiled subject ends exec | grep -c 'other layer'");
    expect_output("6\n");
    expect_launches(1);
}

Test(loading, calls_from_a_librarys_constructor_and_destructor)
{
    run("PLUGIN_EARLY=1 on_mock profiled plugin_user");
    expect_launches(3);
    run("PLUGIN_EARLY=1 PLUGIN_LATE=1 on_mock profiled plugin_user");
    expect_launches(7);
}

Test(loading, a_process_without_opencl_writes_prints_and_starts_nothing)
{
    run("mkdir empty && cd empty && CLPROF_BAD=1 profiled bash -c 'ls /proc/$$/task | wc -l; /bin/true; plugin_user; "
        "ls -A'");
    expect_output("1\n");
    cr_expect_str_eq(contents("err"), "");
}

Test(loading, the_library_needs_only_libc_and_exports_only_its_own)
{
    run("readelf -d $LIBRARY | awk '/NEEDED/ && !/ld-linux/ { print $5 }'; nm -D --defined-only $LIBRARY | awk '$3 !~ "
        "/^cl/ { print $3 }' | sort");
    expect_output("[libc.so.6]\n_Exit\n__sysv_signal\n_exit\nsigaction\nsignal\n");
    run("for name in $(sed -n 's/^\\(cl[A-Z][A-Za-z0-9]*\\)(.*/\\1/p' /usr/include/CL/cl.h); do nm -D $LIBRARY | grep "
        "\" T $name$\" || echo no $name; done >names; "
        "test $(wc -l <names) -gt 100 && ! grep ^no names");
    expect_output("");
}
