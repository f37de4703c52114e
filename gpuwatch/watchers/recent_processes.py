"""Which processes have started lately, at a cost that does not grow with the number of old ones."""

import sys
import time

import psutil

from gpuwatch.probes.system import system

RECENT = 2.5  # seconds for which a new process is looked at again, since it may fork now and exec later
SHORT_RANGE = 200  # up to this many new PIDs, trying each costs less than listing every process


class RecentProcesses:
    """Keeps track of the processes that started in the last few seconds."""

    def __init__(self) -> None:
        self._last = system.last_pid()
        self._known = set(psutil.pids()) if self._last is None else set()
        self._first_seen: dict[int, float] = {}

    def look(self) -> tuple[dict[int, str], list[int]]:
        """Returns the recent processes' names by PID, and those of the PIDs that are listed for the last time."""
        now = time.monotonic()
        self._first_seen |= dict.fromkeys(self._new_pids(), now)
        if not self._first_seen:
            return {}, []
        names = {pid: name for pid in self._first_seen if _is_process(pid) and (name := system.process_name(pid))}
        no_longer_recent = [pid for pid in names if now - self._first_seen[pid] > RECENT]
        # The kernel hands out a PID a moment before /proc shows it.
        self._first_seen = {
            pid: seen for pid, seen in self._first_seen.items() if now - seen <= (RECENT if pid in names else 0.1)
        }
        return names, no_longer_recent

    def _new_pids(self) -> list[int]:
        before, last = self._last, system.last_pid()
        if before is None or last is None:
            known, self._known = self._known, set(psutil.pids())
            return sorted(self._known - known)
        self._last = last
        if 0 <= last - before <= SHORT_RANGE:
            return list(range(before + 1, last + 1))
        if before < last:
            return [pid for pid in psutil.pids() if before < pid <= last]
        return [pid for pid in psutil.pids() if pid > before or pid <= last]  # the counter has wrapped


def _is_process(pid: int) -> bool:
    """Linux numbers threads from the same counter, and /proc shows each as if it were its whole process."""
    return sys.platform != "linux" or system.cpu_time(pid) is not None
