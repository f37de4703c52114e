"""Which processes have started lately, at a cost that does not grow with the number of old ones."""

import sys
import time

import psutil

from gpuwatch.probes.system import system

YOUTH = 2.5  # seconds for which a new process is looked at again, since it may fork now and exec later
SHORT_RANGE = 200


class YoungProcesses:
    def __init__(self) -> None:
        self._last = system.last_pid()
        self._known = set(psutil.pids()) if self._last is None else set()
        self._born: dict[int, float] = {}

    def look(self) -> tuple[dict[int, str], list[int]]:
        """The young ones' names by PID, and the PIDs that have just grown up."""
        now = time.monotonic()
        self._born |= dict.fromkeys(self._new_pids(), now)
        names = {pid: name for pid in self._born if _is_process(pid) and (name := system.process_name(pid))}
        grown = [pid for pid in names if now - self._born[pid] > YOUTH]
        # The kernel hands out a PID a moment before /proc shows it.
        self._born = {pid: born for pid, born in self._born.items() if now - born <= (YOUTH if pid in names else 0.1)}
        return names, grown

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
