"""The bar that a slow command shows on a terminal. Each command here is slow because it waits for the test."""

import os
import re
import select
from pathlib import Path

import pytest

from harness import simulate, start, wait_until

BAR, ERASE = rb"\r\[#* *\] [ \d]\d%", b"\r\x1b[K"


class Terminal:
    def __init__(self):
        self._ours, self.end = os.openpty()
        self.text = b""

    def _has(self, pattern):
        while select.select([self._ours], [], [], 0)[0]:
            self.text += os.read(self._ours, 4096)
        return re.search(pattern, self.text)

    def read_until(self, pattern):
        wait_until(lambda: self._has(pattern), f"{pattern} on the terminal")

    def read_all(self):
        os.write(self.end, b"<end>")
        self.read_until(b"<end>")
        os.close(self._ours)
        os.close(self.end)
        return self.text.removesuffix(b"<end>")


@pytest.mark.parametrize("arguments", ["report {}", "diff run.json {}", "export -o {}.html {}"])
def test_only_a_terminal_gets_the_bar(arguments):
    simulate("3{ launch=a finish }")
    terminal, processes = Terminal(), {}
    for name, stderr in ("quiet", None), ("shown", terminal.end):
        os.mkfifo(name)
        process = start(["clprof", *arguments.format(name, name).split()], stderr=stderr)
        processes[process] = open(name, "wb")
    terminal.read_until(BAR)
    for process, pipe in processes.items():
        with pipe:
            pipe.write(Path("run.json").read_bytes())
        assert process.wait().err == ""
    assert re.fullmatch(rb"(%s)+%s" % (BAR, re.escape(ERASE)), terminal.read_all())


def test_doctor_shows_the_bar_between_its_lines():
    terminal = Terminal()
    process = start(["clprof", "doctor", "--timeout", "1h"], driver="mock", stdout=terminal.end, stderr=terminal.end,
                    env={"MOCK_FAULT": "waits_for_ever"})
    terminal.read_until(rb"Device 0: Mock GPU[^\n]*\n(.*\n)*.*" + BAR)
    process.kill()
    assert b"\r[" not in re.sub(rb"(%s)+(%s|$)" % (BAR, re.escape(ERASE)), b"", terminal.read_all())
