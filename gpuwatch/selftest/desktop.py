"""Tries a notification and the tray icon on the user's desktop."""

import time
from collections.abc import Callable
from pathlib import Path

from gpuwatch.desktop.backend import BALLOONS, ELSEWHERE
from gpuwatch.desktop.session import Desktop
from gpuwatch.probes import wsl
from gpuwatch.selftest.results import PATIENCE, Answer, Outcome, failure

TITLE = "gpuwatch self-test"
GRACE = 5.0  # seconds in which a lack may pass by itself: an X11 tray is tried only after D-Bus


class DesktopTrials:
    """Puts up an icon beside the daemon's, whose menu does nothing, and sends a notification."""

    def __init__(self, pages: Path) -> None:
        self._desktop = Desktop(lambda command: None, lambda: None, pages)
        self._desktop.start()
        self._desktop.say(TITLE, "If you can read this, gpuwatch's warnings will reach you.")
        self._started = time.monotonic()

    def notification(self) -> Answer:
        """Waits for the desktop to take it. Only the user can tell whether "do not disturb" hid it."""
        if self._comes_true(lambda: self._desktop.flush(0), "notifications"):
            if hidden := self._lack_of("No notifications"):
                return failure(hidden)
            form = " as a balloon, not a toast" if BALLOONS in self._desktop.limits() else ""
            return Outcome.WORKS, f'The desktop took it{form}. If you saw no "{TITLE}", look at "do not disturb".'
        return failure(self._lack_of("notifications") or "The desktop did not answer.")

    def tray(self) -> Answer:
        """Waits for a panel to take the icon."""
        if self._comes_true(self._desktop.has_icon, "tray", "taskbar"):
            return Outcome.WORKS, "The panel took the icon, which stays until this test ends."
        if wsl.is_wsl():
            return Outcome.ABSENT, "WSL has no tray."
        return failure(self._lack_of("tray", "taskbar") or "The panel did not answer.")

    def close(self) -> None:
        """Takes the icon down."""
        self._desktop.stop()

    def _comes_true(self, condition: Callable[[], bool], *names: str) -> bool:
        while not condition():
            if time.monotonic() - self._started > (GRACE if self._lack_of(*names) else PATIENCE):
                return False
            time.sleep(0.05)
        return True

    def _lack_of(self, *names: str) -> str:
        """What the desktop says that it lacks, of the things with these names."""
        limits = (limit for limit in self._desktop.limits() if any(name in limit for name in names))
        return " ".join(limit.removesuffix(ELSEWHERE).strip() for limit in limits)
