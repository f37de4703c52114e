"""An unmount ends a folder's watch, watchdog does not say so, and once mounted again the folder looks the same."""

import sys

if sys.platform == "linux":
    import os
    import select

    class MountTable:
        def __init__(self) -> None:
            self._file = os.open("/proc/self/mountinfo", os.O_RDONLY)
            self._changes = select.poll()
            self._changes.register(self._file, select.POLLPRI)

        def has_changed(self) -> bool:
            """Since it was last asked."""
            return bool(self._changes.poll(0))

        def close(self) -> None:
            os.close(self._file)

else:

    class MountTable:
        def has_changed(self) -> bool:
            return False

        def close(self) -> None:
            pass
