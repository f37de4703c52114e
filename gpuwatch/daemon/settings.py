"""The config in force. It is read again when its file changes, and a bad one leaves the last good one in place."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gpuwatch.model.errors import UserError
from gpuwatch.rules import RULES
from gpuwatch.store import config, paths


class Settings:
    def __init__(self, given: Path | None, extra_folders: list[Path], on_saved: Callable[[], None]) -> None:
        """`on_saved` is only a hint to call `reload` soon. A first save, or one on another host, gives none."""
        self.config = config.Config()
        self.trouble: str | None = None
        self._given = given
        self._file = given or paths.config_file()
        self._extra_folders = extra_folders
        if sys.platform == "linux":
            from gpuwatch.watchers.wakeups import Wakeups

            self._wakeups = Wakeups(lambda _: None, on_saved)
        self._stamp = self._seen = self._read_stamp()
        self._load()

    def folders(self) -> list[Path]:
        return [*self._extra_folders, *map(self.path, self.config.watch.directories)]

    def path(self, name: str) -> Path:
        return config.resolve(name, self._given)

    @property
    def changing(self) -> bool:
        return self._seen != self._stamp

    def reload(self) -> bool:
        """Whether the file was read again. It must first look the same twice, so that a save is not caught halfway."""
        before, self._seen = self._seen, self._read_stamp()
        if self._seen == self._stamp or self._seen != before:
            return False
        self._stamp = self._seen
        self._load()
        return True

    def _load(self) -> None:
        if sys.platform == "linux" and self._stamp:
            self._wakeups.watch([str(self._file)])
        try:
            self.config, self.trouble = config.load(self._given, RULES), None
        except UserError as error:
            self.trouble = str(error)

    def _read_stamp(self) -> tuple[int, int, int] | None:
        with suppress(OSError):
            status = self._file.stat()
            return status.st_ino, status.st_size, max(status.st_mtime_ns, status.st_ctime_ns)  # chmod is a cure too
        return None
