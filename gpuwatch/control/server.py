"""The daemon's end of the control channel."""

import json
import os
import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Listener
from typing import Any

from gpuwatch.control import lock
from gpuwatch.control.client import LONGEST_WAIT, Contact
from gpuwatch.store import files, paths

LONGEST_REQUEST = 1 << 20


@dataclass(frozen=True)
class Request:
    """What another process asks. An answer that has to wait for something is given as a function that returns it."""

    message: dict[str, Any]
    answer: "queue.SimpleQueue[Any]" = field(default_factory=queue.SimpleQueue)


class Server:
    """Takes requests from other processes, and posts them. Only the holder of the daemon's lock may make one."""

    def __init__(self, post: Callable[[Request], None]) -> None:
        self._post = post
        folder = paths.runtime_folder()
        self._lock = str(folder / lock.DAEMON)
        self._contact_file, self._socket = folder / "daemon.json", folder / "control"
        if not lock.is_lost(self._lock):
            self._listen()

    def stay_reachable(self) -> bool:
        """Keeps our files from cleaners of old ones, and makes them anew if they are gone.

        Returns False once the lock is gone too, as when the user's last session ends. Another daemon may then start.
        """
        if lock.is_lost(self._lock):
            return False
        with suppress(OSError):
            try:
                os.utime(self._contact_file)
                if sys.platform != "win32":
                    os.utime(self._socket)
            except FileNotFoundError:
                self._listen()
        return True

    def close(self) -> None:
        """Removes the contact file, unless it may be another daemon's by now."""
        with suppress(OSError):
            if not lock.is_lost(self._lock):
                self._contact_file.unlink()

    def _listen(self) -> None:
        self._socket.unlink(missing_ok=True)
        # Pipes share one namespace, so another user could take a name that we announce.
        address = rf"\\.\pipe\gpuwatch-{os.urandom(16).hex()}" if sys.platform == "win32" else str(self._socket)
        listener = Listener(address, backlog=64)
        threading.Thread(target=self._accept, args=(listener,), name="control", daemon=True).start()
        files.save(Contact(address, os.getpid())._asdict(), self._contact_file)

    def _accept(self, listener: Listener) -> None:
        while True:
            try:
                threading.Thread(target=self._serve, args=(listener.accept(),), daemon=True).start()
            except (OSError, RuntimeError):  # out of descriptors or threads
                time.sleep(0.1)

    def _serve(self, connection: Any) -> None:
        with connection, suppress(OSError, EOFError, ValueError, RecursionError, queue.Empty):
            message = json.loads(connection.recv_bytes(LONGEST_REQUEST)) if connection.poll(LONGEST_WAIT) else None
            if isinstance(message, dict):
                self._post(request := Request(message))
                answer = request.answer.get(timeout=LONGEST_WAIT)
                connection.send_bytes(json.dumps(answer() if callable(answer) else answer).encode())
