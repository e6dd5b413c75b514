# shellcheck shell=bash
# What the commands of the end-to-end tests can use. harness.h describes it.

set -o pipefail
export PATH="$BUILD:$BUILD/tests:$PATH"
export LIBRARY="$BUILD/libclprof.so" MOCK="$BUILD/tests/libmock.so" IDLE="$BUILD/bench/libidle.so"
export OCL_ICD_VENDORS="$BUILD/tests/vendors/real" OCL_ICD_FILENAMES=
export LC_ALL=C.UTF-8 PYTHONDONTWRITEBYTECODE=1
ulimit -c 0

profiled() {
    CLPROF_OUTPUT="${CLPROF_OUTPUT-run.json}" LD_PRELOAD="${TEST_RUNTIME:+$TEST_RUNTIME:}$LIBRARY${ALSO:+:$ALSO}" "$@"
}

on_mock() {
    OCL_ICD_VENDORS="$BUILD/tests/vendors/mock" "$@"
}

on_idle() {
    OCL_ICD_VENDORS="$BUILD/tests/vendors/idle" "$@"
}

# Makes the system fail the library; see tests/mock/hardship.c.
with_hardship() {
    HARDSHIP="$1" HARDSHIP_AFTER="$2" ALSO="$BUILD/tests/libhardship.so" "${@:3}"
}

# Waits until a file holds some text.
await() {
    for _ in $(seq 6000); do
        grep -qs "$1" "$2" && return
        sleep 0.01
    done
    return 1
}

# Skips the test unless the driver is the system's PoCL, whose log and clock are known.
need_pocl() {
    [ "${TEST_DRIVER:-libpocl.so.2}" = libpocl.so.2 ] || exit 77
}
