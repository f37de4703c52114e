"""Looking at files that may be missing, unreadable, or in another root.

os.path and glob answer "no" where pathlib raises PermissionError.
"""

import glob
import os
from functools import lru_cache
from pathlib import Path

_TEXT_LIMIT = 64 << 10
_LINK_LIMIT = 40


def under(root: Path, path: str | Path) -> Path:
    path = Path(path)
    return path if root == Path("/") or path.is_relative_to(root) else root / path.relative_to(path.anchor)


def real(path: Path, root: Path) -> Path:
    """Resolves links as a process with this root would."""
    if root == Path("/") or not path.is_relative_to(root):
        return Path(os.path.realpath(path))
    resolved, pending, links = root, list(path.relative_to(root).parts), 0
    while pending:
        part = pending.pop(0)
        if part == "..":
            resolved = resolved if resolved == root else resolved.parent
        elif links < _LINK_LIMIT and os.path.islink(resolved / part):  # noqa: PTH114
            target, links = (resolved / part).readlink(), links + 1
            if target.is_absolute():
                resolved, target = root, under(root, target).relative_to(root)
            pending[:0] = target.parts
        else:
            resolved /= part
    return resolved


def matches(folder: Path, pattern: str) -> list[Path]:
    return [folder / name for name in sorted(glob.glob(pattern, root_dir=folder))]  # noqa: PTH207


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113


def text_of(path: Path) -> str:
    """The start of a text file; empty for a binary, and for anything that cannot be read."""
    try:
        return _read_text(path, stamp(path)) if is_file(path) else ""
    except OSError:
        return ""


def stamp(path: Path) -> tuple[int, ...]:
    """It differs once the file has been changed or replaced."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=256)
def _read_text(path: Path, stamp: tuple[int, ...]) -> str:
    """Remembered, because opening a tool's file wakes the daemon as if the tool had started."""
    with path.open("rb") as file:
        return "" if b"\0" in file.peek()[:64] else file.read(_TEXT_LIMIT).decode(errors="replace")
