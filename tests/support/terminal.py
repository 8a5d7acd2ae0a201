"""The `agentsettings` command on a pseudo-terminal."""

import json
import os
import re
import select
import subprocess
import termios
import time
from contextlib import contextmanager

from tests.support.commands import COMMAND

ESCAPES_AND_SPACE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\s")
WHERE_IS_THE_CURSOR, AT_THE_TOP = b"\x1b[6n", b"\x1b[1;1R"


class Terminal:
    def __init__(self, descriptor):
        self.descriptor, self.output = descriptor, b""

    def wait_for(self, text, seconds=15):
        """Spaces are ignored, since a full-screen program draws them by moving the cursor."""
        self.wait_until(lambda: text.replace(" ", "") in self._drawn(), seconds)

    def wait_until(self, condition, seconds=15):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, self._drawn()[-700:]
            self._read()

    def enter(self, text):
        """Return comes once the text is drawn, or it would be taken for part of a paste."""
        self.output = b""
        os.write(self.descriptor, text.encode())
        self.wait_until(lambda: self._has_drawn_in_order(text.replace(" ", "")))
        time.sleep(0.5)
        os.write(self.descriptor, b"\r")

    def clear_line(self):
        os.write(self.descriptor, b"\x15")
        time.sleep(0.5)

    def _read(self):
        if select.select([self.descriptor], [], [], 0.1)[0]:
            self.output += (chunk := os.read(self.descriptor, 65536))
            if WHERE_IS_THE_CURSOR in chunk:
                os.write(self.descriptor, AT_THE_TOP)

    def _has_drawn_in_order(self, letters):
        """The program may draw other things between two of them."""
        drawn = iter(self._drawn())
        return all(letter in drawn for letter in letters)

    def _drawn(self):
        return ESCAPES_AND_SPACE.sub("", self.output.decode(errors="replace"))


@contextmanager
def on_a_terminal(developer, *arguments):
    # Someone who has used Claude Code in this checkout before.
    trusted = {str(developer.checkout): {"hasTrustDialogAccepted": True}}
    state = {"hasCompletedOnboarding": True, "projects": trusted}
    (developer.home / ".claude.json").write_text(json.dumps(state))

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    process = subprocess.Popen(
        [*COMMAND, *arguments],
        env=developer.environment | {"TERM": "xterm-256color"},
        cwd=developer.checkout,
        preexec_fn=lambda: os.login_tty(os.dup(0)),
        stdin=theirs,
    )
    try:
        yield Terminal(ours)
    finally:
        os.close(theirs)
        os.close(ours)
        try:
            process.wait(20)
        finally:
            process.kill()
