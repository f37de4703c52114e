"""Watches one folder for reports whose writer is done. Each has its own thread, so a hung mount stalls only itself."""

import errno
import os
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from gpuwatch.events import FilesSettled, Notice, Post
from gpuwatch.reports.names import looks_like_report
from gpuwatch.watchers.changes import Change, FolderListener
from gpuwatch.watchers.mounts import MountTable
from gpuwatch.watchers.right_of_way import giving_way
from gpuwatch.watchers.watcher import Watcher
from gpuwatch.watchers.writers import has_writer

SETTLE = 1.0  # seconds without a change
LONGEST_WRITE = 3600.0  # a network file system may claim a writer for ever
RETRY = 2.0  # while a missing folder is expected back
RECHECK = 30.0  # no event tells that a folder above it was moved, or another mounted over it
HUNG = 15.0
MOST_AT_ONCE = 2000  # files; the rest of a flood waits here, where it takes far less memory


class FolderWatcher(Watcher):
    """Posts `FilesSettled` for the reports in a folder that have stopped changing, or are gone.

    Their paths are those of the folder that any symbolic links lead to, so a file has one name however it is reached.
    A configured folder is watched with its subfolders, and the user hears if it cannot be.
    """

    def __init__(self, folder: Path, post: Post, configured: bool) -> None:
        super().__init__(str(folder), post)
        self.folder = folder
        self.resolved = folder
        self.ready = threading.Event()
        self._configured = configured
        self._listener: FolderListener | None = None
        self._inode: int | None = None  # None while changes go unheard
        self._mounts = MountTable()
        self._heard_until = time.time()
        self._pending: dict[str, tuple[object, float]] = {}  # its last seen size and time, and since when
        self._notice: str | None = None
        self._busy_since: float | None = None
        self._expected_until = time.monotonic() + RECHECK

    @property
    def hung(self) -> bool:
        """Whether its thread has been waiting for the disk for too long."""
        since = self._busy_since
        return since is not None and time.monotonic() - since > HUNG

    def look_again(self) -> None:
        """Checks the watch now, and often for a while: the folder may have been replaced, or be about to come back."""
        self._expected_until = time.monotonic() + RECHECK
        self.wake()

    def step(self) -> None:
        """Renews the watch if need be, posts what has settled, and sleeps until there is more to do."""
        self._busy_since, now = time.monotonic(), time.time()
        self._keep_watching()
        self.ready.set()
        if self._listener and self._listener.is_up_to_date() and self._inode is not None:
            self._heard_until = now
        quiet = filter(self._has_settled, giving_way(list(self._pending)))
        if settled := tuple(map(Path, islice(quiet, MOST_AT_ONCE))):
            self.post(FilesSettled(settled))
        self._busy_since = None
        if self.sleep(self._interval()):
            time.sleep(SETTLE / 4)  # lets a burst gather

    def close(self) -> None:
        """Gives back the watches, and withdraws its notice."""
        self._stop_listening()
        self._mounts.close()
        self._say(None)

    def _interval(self) -> float | None:
        if self._pending:
            return SETTLE / 2
        if self._inode is None and time.monotonic() < self._expected_until:
            return RETRY
        return RECHECK if self._configured else None  # a learned folder waits for the next run that writes to it

    def _on_change(self, change: Change, path: str) -> None:
        if change is Change.LOST:
            self._inode = None
            self.look_again()
        elif change is Change.SUBFOLDERS:
            self.wake()
        elif path not in self._pending and looks_like_report(os.path.basename(path)):  # noqa: PTH119
            self._pending[path] = (None, 0)
            self.wake()

    def _keep_watching(self) -> None:
        try:
            listener = self._listen()
        except OSError as error:
            self._stop_listening()
            target = "" if self.resolved == self.folder else f", which leads to {self.resolved}"
            self._say(f"Cannot watch {self.folder}{target}: {error.strerror}")
        else:
            self._say(listener.left_out and f"Not every folder in {self.folder} is watched: {listener.left_out}")

    def _listen(self) -> FolderListener:
        before, self.resolved = self.resolved, Path(os.path.realpath(self.folder))
        status = self.resolved.stat()
        if not stat.S_ISDIR(status.st_mode):
            raise NotADirectoryError(errno.ENOTDIR, "Not a folder")
        is_same = not self._mounts.has_changed() and self.resolved == before and status.st_ino == self._inode
        if is_same and self._listener:
            self._listener.retry_subfolders()
            return self._listener
        self._stop_listening()
        self._inode = status.st_ino  # first, since the listener may lose the folder at once
        links = [path for path in (self.folder, *self.folder.parents) if path.is_symlink()]
        self._listener = FolderListener(self.resolved, self._on_change, subfolders=self._configured, links=links)
        for file in self._written_unheard(self._listener.folders()):
            self._pending.setdefault(file, (None, 0))
        return self._listener

    def _stop_listening(self) -> None:
        if self._listener:
            self._listener.stop()
        self._listener = self._inode = None

    def _written_unheard(self, folders: list[str]) -> Iterator[str]:
        since = self._heard_until - RETRY if self.ready.is_set() else self._heard_until
        for folder in folders:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    with suppress(OSError):
                        if looks_like_report(entry.name) and entry.stat().st_ctime >= since:
                            yield entry.path

    def _has_settled(self, file: str) -> bool:
        last, since = self._pending[file]
        quiet = time.monotonic() - since
        if quiet < SETTLE:
            return False
        del self._pending[file]  # before the look, so that a change after it makes the file pending again
        try:
            status = os.stat(file)  # noqa: PTH116
        except OSError:
            return True  # being gone is news too
        if (present := (status.st_size, status.st_mtime_ns)) != last:
            self._pending[file] = (present, time.monotonic())
            return False
        wanted = stat.S_ISREG(status.st_mode) and (sys.platform == "win32" or status.st_uid in (0, os.getuid()))
        if wanted and quiet < LONGEST_WRITE and has_writer(Path(file)):
            self._pending[file] = (last, since)
            return False
        return wanted

    def _say(self, notice: str | None) -> None:
        if self._configured and notice != self._notice:
            self._notice = notice
            self.post(Notice(self.name, notice))
