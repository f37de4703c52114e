"""Notifications by a means that is slow or may hang, and so gets a thread of its own."""

import logging
import subprocess
import sys
import threading
from collections.abc import Callable

from gpuwatch.desktop.backend import ELSEWHERE, DesktopState
from gpuwatch.desktop.toast import Toast
from gpuwatch.model.text import printable

log = logging.getLogger(__name__)

RETRY_SECONDS = 60
BALLOON_SECONDS = 7

_balloon_on_screen = threading.Lock()


class NotifierThread:
    """Hands each toast in the outbox to `send`, and retries those that fail. Alone, it is a backend with no icon."""

    def __init__(self, state: DesktopState, send: Callable[[Toast], None]) -> None:
        self._state = state
        self._send = send
        self._woken = threading.Event()
        self._stopped = False
        self._failure = ""

    def start(self) -> None:
        """Starts the thread."""
        threading.Thread(target=self._run, name="notifications", daemon=True).start()

    def wake(self) -> None:
        """Has the thread look in the outbox."""
        self._woken.set()

    def limits(self) -> tuple[str, ...]:
        """Why the last toast could not be sent, if it could not."""
        return (f"No notifications: {self._failure}. {ELSEWHERE}",) if self._failure else ()

    def stop(self) -> None:
        """Lets the thread end, without waiting for it."""
        self._stopped = True
        self._woken.set()

    def _run(self) -> None:
        while not self._stopped:
            self._woken.clear()
            toast = self._state.outbox.first()
            if toast is None:
                self._woken.wait()
            elif not self._deliver(toast):
                self._wait_to_retry()

    def _deliver(self, toast: Toast) -> bool:
        try:
            self._send(toast)
        except (OSError, ImportError, NotImplementedError, subprocess.SubprocessError) as error:
            log.warning("Could not notify: %s", error)
            self._failure = printable(str(error)).rstrip(".") or type(error).__name__
        else:
            self._failure = ""
            self._state.outbox.done(toast)
        self._state.limits_changed()
        return not self._failure

    def _wait_to_retry(self) -> None:
        """A changed menu wakes us too, but only a new toast is worth an early attempt."""
        newest = self._state.outbox.last()
        while not self._stopped and self._state.outbox.last() is newest and self._woken.wait(RETRY_SECONDS):
            self._woken.clear()


def send_with_plyer(toast: Toast) -> None:
    """Shows a toast through plyer, which needs no tray icon of ours but reports no clicks."""
    from plyer import notification

    title, text = toast.balloon()
    fields = {"title": title, "message": text, "app_name": "gpuwatch", "timeout": BALLOON_SECONDS}
    if sys.platform == "win32":
        # One at a time: a balloon that waits behind another would expire unseen.
        _balloon_on_screen.acquire()
        threading.Timer(BALLOON_SECONDS, _balloon_on_screen.release).start()
        # The balloon lives as long as a thread of plyer's, which inherits `daemon`: it must outlast a brief caller.
        sender = threading.Thread(target=notification.notify, kwargs=fields, daemon=False)
        sender.start()
        sender.join()
    else:
        notification.notify(**fields)
