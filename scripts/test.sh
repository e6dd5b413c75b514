#!/usr/bin/env bash
# Builds with warnings as errors, and runs every test, the sanitizers, a short fuzz and the linters.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/packages.sh
. scripts/packages.sh

packages=(
    ocl-icd-opencl-dev opencl-clhpp-headers pocl-opencl-icd libcriterion-dev
    python3-pytest python3-pytest-xdist python3-pytest-timeout python3-jsonschema python3-selenium
    strace time procps locales util-linux pkg-config man-db patchelf oclgrind
    clpeak clblast-tests python3-pyopencl python3-opencv openmpi-bin mpich
    clang clang-format clang-tidy shellcheck flake8 mypy
)
[[ ${SLOW_TESTS:-} ]] && packages+=(hashcat libbz2-dev)
command -v npm >/dev/null || packages+=(npm)
# Ubuntu has Chromium only as a snap. Without a chromedriver the browser tests are skipped.
grep -qs '^ID=ubuntu' /etc/os-release || packages+=(chromium chromium-driver fonts-dejavu-core)
install_packages "${packages[@]}"
# libFuzzer is packaged apart from clang on some releases.
runtime=libclang-rt-$(clang -dumpversion | cut -d. -f1)-dev
if [[ ! -e $(clang -print-file-name="libclang_rt.fuzzer-$(uname -m).a") ]]; then
    install_packages "$runtime"
fi

# -g1 gives the same code as the default of -g, and spares the link the tracking of variables.
settings=(--output-sync=target --no-print-directory WERROR=1 CFLAGS="${CFLAGS:--O2 -g1 -flto=auto}")
# One job more than there are cores, since a download uses none.
make -j$(($(nproc) + 1)) "${settings[@]}" check-parts
make -j"$(nproc)" "${settings[@]}" check
echo "All checks passed."
