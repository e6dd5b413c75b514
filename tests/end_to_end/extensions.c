/* Extension functions. */
#include "tests/end_to_end/harness.h"

SUITE(extensions);

static void check_usm(void)
{
    expect("all_timed, (moved | is([[\"MemFillINTEL\", \"none\", 400], [\"MemcpyINTEL\", \"device_to_device\", 300],"
           "[\"MemcpyINTEL\", \"device_to_host\", 200], [\"MemcpyINTEL\", \"host_to_device\", 100]]))");
    expect("(.memory | [.allocations, .peak_bytes, .live_bytes] | is([4, 28096, 0])), "
           "kernel(\"work\").memory_bytes.peak == 20000");
    expect("api(\"clMemBlockingFreeINTEL\").count == 1");
}

Test(extensions, usm)
{
    run("profiled subject usm");
    check_usm();
}

Test(extensions, usm_on_the_mock)
{
    unsetenv("TEST_UNTIMED");
    run("on_mock profiled subject usm");
    check_usm();
}

Test(extensions, each_pointer_reaches_its_own_driver)
{
    run("mkdir two && cp $MOCK copy.so && echo $MOCK >two/a.icd && echo $PWD/copy.so >two/b.icd && OCL_ICD_VENDORS=two "
        "profiled subject two_platforms");
    expect(
        ".transfers | map([.device, .succeeded, .time_ns.count, .failed]) | sort | is([[0, 1, 1, 1], [1, 1, 1, 1]])");
}

Test(extensions, unknown_functions_and_versions_pass_untouched)
{
    run("for version in 0x9005 0x800000; do MOCK_COMMAND_BUFFER_VERSION=$version on_mock profiled subject addresses "
        "clEnqueueCommandBufferKHR clSomethingElseEXT clAbsentEXT; done");
    expect_output("libclprof.so\nlibmock.so\nnone\nlibmock.so\nlibmock.so\nnone\n");
}

Test(extensions, a_replay_has_its_true_span_and_its_kernels)
{
    run("profiled subject command_buffer");
    expect(
        "all_timed, (kernel(\"command buffer: other, work\") | .count == 4, (.time_ns.min | between(0.5 * %ld; 1e10)))",
        strtol(contents("out"), NULL, 10));
    expect("kernel(\"other\").replayed == 8, kernel(\"work\").replayed == 4");
}

Test(extensions, a_replay_whose_start_is_unknown_is_untimed)
{
    run("profiled subject command_buffer unordered");
    expect("kernel(\"command buffer: other, work\") | .untimed == 4, .time_ns.count == 0");
}

Test(extensions, gl_and_egl_sharing)
{
    run("on_mock profiled subject sharing");
    expect("(.other_commands | length) == 4, (.other_commands[] | .count == 1, .time_ns.total == 3000)");
}
