"""Linux: a tool's file is opened as it starts, and libcuda as any CUDA program does. That means "look now", no more.

This asks inotify directly. watchdog watches a file through its folder, and so would wake us for every program in
/usr/bin and every library in /usr/lib.
"""

import ctypes
import errno
import os
import select
import struct
import sys
from collections.abc import Callable, Iterable

assert sys.platform == "linux"

IN_MODIFY, IN_ATTRIB, IN_OPEN, IN_MOVE_SELF = 0x2, 0x4, 0x20, 0x800
_CHANGED = IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF  # replacing a file lowers its link count, which is an attribute
_EVENT = struct.Struct("iI8x")  # the watch and what happened; for a watched file no name follows
_LIMITS = {errno.ENOSPC: "inotify watch limit reached", errno.EMFILE: "inotify instance limit reached"}

_libc = ctypes.CDLL(None, use_errno=True)


class Wakeups:
    def __init__(self, on_open: Callable[[str], None], on_replaced: Callable[[], None]) -> None:
        self._on_open = on_open
        self._on_replaced = on_replaced
        self._inotify = -1
        self._events = select.poll()
        self._files: dict[int, str] = {}

    def watch(self, files: Iterable[str]) -> str | None:
        """A watch follows the inode, so this is called again after a change. Returns what limit was hit, if any."""
        if self._inotify < 0:
            self._inotify = _libc.inotify_init1(os.O_CLOEXEC)
            if self._inotify < 0:
                return _LIMITS.get(ctypes.get_errno(), "inotify is not available")
            self._events.register(self._inotify, select.POLLIN)
        watched, trouble = {}, None
        for file in files:
            watch = _libc.inotify_add_watch(self._inotify, os.fsencode(file), IN_OPEN | _CHANGED)
            if watch >= 0:
                watched[watch] = file
            else:  # a file that is absent or unreadable is no trouble
                trouble = _LIMITS.get(ctypes.get_errno(), trouble)
        before, self._files = self._files, watched
        for watch in before.keys() - watched:
            _libc.inotify_rm_watch(self._inotify, watch)
        return trouble

    def wait(self, seconds: float | None) -> bool:
        """Whether anything happened. The callbacks run on the caller's thread, so an event wakes only that one."""
        if not self._events.poll(None if seconds is None else seconds * 1000):
            return False
        events = set(_EVENT.iter_unpack(os.read(self._inotify, 256 * _EVENT.size)))
        for watch, happened in events:
            if happened & IN_OPEN and (file := self._files.get(watch)):
                self._on_open(file)
        if any(happened & _CHANGED for _, happened in events):
            self._on_replaced()
        return True
