"""A command on a real pseudo-terminal, as its controlling terminal."""

import os
import select
import subprocess
from contextlib import suppress

from tests.waiting import wait_for


class Terminal:
    def __init__(self, sandbox, *argv, env=None, controlling=True):
        self.text = ""
        self._screen, device = os.openpty()
        setsid = ["setsid", "--wait", *["--ctty"] * controlling]
        self._process = sandbox.spawn(*setsid, *argv, env=env, stdin=device, stdout=device, stderr=subprocess.STDOUT)
        os.close(device)

    def type(self, keys):
        os.write(self._screen, keys.encode())

    def expect(self, text, times=1):
        wait_for(lambda: self._read().count(text) >= times, timeout=40)

    def wait(self):
        wait_for(self._has_ended, timeout=40)
        os.close(self._screen)
        return self._process.returncode

    def hang_up(self):
        os.close(self._screen)

    def _has_ended(self):
        ended = self._process.poll() is not None
        self._read()
        return ended

    def _read(self):
        with suppress(OSError):  # the last writer has gone
            while select.select([self._screen], [], [], 0)[0] and (data := os.read(self._screen, 4096)):
                self.text += data.decode(errors="replace")
        return self.text
