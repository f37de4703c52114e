"""Watches for tools that start, for CUDA programs, and for debuggers that attach to them."""

import os
import sys
import threading
import time
from collections.abc import Collection, Iterable
from contextlib import suppress

import psutil

from gpuwatch.events import CudaWork, MachineChanged, Notice, Post
from gpuwatch.probes.system import system
from gpuwatch.watchers import right_of_way
from gpuwatch.watchers.activity import CpuActivity
from gpuwatch.watchers.interrupt import interrupt
from gpuwatch.watchers.recent_processes import RecentProcesses
from gpuwatch.watchers.runs import RunFinder, is_candidate, is_debugger
from gpuwatch.watchers.watcher import Watcher

# Seconds between looks at new processes. Linux is woken early by known tools, and by any copy once it loads libcuda.
BUSY = 0.25
ALERT = 0.5 if sys.platform == "win32" else 1.0
RELAXED = 10.0
AFTER_A_TOOL = (0, 0.002, 0.008, 0.04)  # a file is opened a moment before its process takes its name
AFTER_THE_DRIVER = 0.015
SAME_START = 1.0  # a program opens libcuda and then the device, and may be gone before the second look
SWEEP_GAP = 2.0  # the least time between two looks at every process
CUDA_SWEEP_GAPS = (10.0, 300.0)  # it doubles while sweeps keep being called for
SLOW_SWEEP = 600.0


class ProcessWatcher(Watcher):
    """Posts each run of a tool as it starts and ends, and `CudaWork` when a program of this user takes up CUDA."""

    def __init__(self, post: Post) -> None:
        super().__init__("processes", post)
        self.tool_used_at = float("-inf")  # or sudo
        self.has_nsight = False  # Visual Studio's CUDA debugger is installed
        self._recent = RecentProcesses()
        self._activity = CpuActivity()  # since a process's memory map was last read
        self._runs = RunFinder(post)
        self._traced: dict[int, bool | None] = {}  # for each of this user's CUDA processes; None if traced when found
        self._debuggers: set[int] = set()
        self._working: set[tuple[int, bool]] = set()
        self._listed_by_nvml: frozenset[int] = frozenset()
        self._driver_files: frozenset[str] = frozenset()
        self._tool_opened = self._driver_opened = self._wakes_on_driver = False
        self._sweep_due = self._cuda_sweep_due = True
        self._swept = self._cuda_swept = self._driver_loaded_at = -SLOW_SWEEP
        self._cuda_sweep_gap = CUDA_SWEEP_GAPS[0]
        self._expecting_until = time.monotonic()
        self._files_lock = threading.Lock()
        if sys.platform == "linux":
            from gpuwatch.watchers.files import FileListener

            self._files = FileListener(self._opened, lambda: post(MachineChanged()))

    def wake_on(self, tool_files: Iterable[str], driver_files: Iterable[str]) -> None:
        """Makes it look at once when one of these files is opened, so that it can look seldom otherwise. Linux only."""
        if sys.platform == "linux":
            with self._files_lock:
                self._driver_files = frozenset(map(os.path.realpath, driver_files))
                error = self._files.watch({*map(os.path.realpath, tool_files), *self._driver_files})
                self._wakes_on_driver = not error and any(map(os.path.exists, self._driver_files))
            self.post(Notice("wakeups", f"Launches are seen up to a second late: {error}" if error else None))

    def hint_at_cuda(self, pids: Collection[int]) -> None:
        """Takes NVML's list of compute processes. Each is confirmed before it counts."""
        self._listed_by_nvml = frozenset(pids)

    def interrupt(self, run_id: int) -> None:
        """Does to a run what Ctrl-C would. Raises OSError if it cannot, and ProcessLookupError if the run is over."""
        interrupt(self._runs.processes_of(run_id))

    def step(self) -> None:
        """Looks at the recent processes once woken or after an interval, and at all of them when that is due."""
        self._sweep_if_due()
        expecting = time.monotonic() < self._expecting_until
        if self._tool_opened or self.sleep(BUSY if expecting else self._interval()):
            self._look_after_waking()
        elif expecting:
            self._find_loaders(self._look()[0])
        else:
            self._look()

    def sleep(self, seconds: float | None) -> bool:
        """Waits, on Linux until a watched file is opened, and returns whether it was woken."""
        if sys.platform == "linux":
            return self._files.wait(seconds)
        return super().sleep(seconds)

    def _interval(self) -> float:
        if self._runs.busy or self._sweep_due:
            return BUSY
        # A debugger that we have yet to see wakes us as it attaches, by opening the program's libcuda.
        may_attach = self._traced and self._debuggers
        return ALERT if may_attach or self._runs.hosting or not self._wakes_on_driver else RELAXED

    def _opened(self, file: str) -> None:
        if file in self._driver_files:
            self._driver_opened = True
        else:
            self._tool_opened = True
            right_of_way.claim()

    def _look_after_waking(self) -> None:
        """If no recent process explains it, an old one does: a shell's `exec`, or a notebook that now uses the GPU."""
        if self._tool_opened:
            self._tool_opened = found = False
            for pause in AFTER_A_TOOL:
                time.sleep(pause)
                found |= self._look()[1]
            if not found:  # on a loaded machine the exec may still be under way
                self._sweep_due, self._expecting_until = True, time.monotonic() + SAME_START
        if sys.platform == "linux" and self._driver_opened:
            time.sleep(AFTER_THE_DRIVER)
            self.sleep(0)  # one look serves for all that has been opened meanwhile
            self._driver_opened = False
            recent, _ = self._look()
            if not self._find_loaders(recent) and recent:  # on a loaded machine the loading may still be under way
                self._expecting_until = time.monotonic() + SAME_START
            self._cuda_sweep_due |= time.monotonic() - self._driver_loaded_at > SAME_START

    def _find_loaders(self, pids: Iterable[int]) -> bool:
        """Returns whether one of the processes has just loaded the driver, if only as nvidia-smi does."""
        if sys.platform == "linux" and (loaders := system.driver_loaders(self._activity.that_ran(pids))):
            self._driver_loaded_at = time.monotonic()
            self._find_cuda(pid for pid, uses_cuda in loaders.items() if uses_cuda)
            return True
        return False

    def _look(self) -> tuple[Collection[int], bool]:
        """Returns the recent processes, and whether one of them is a tool."""
        self._runs.end_finished()
        self._runs.start_scripts()
        recent, no_longer_recent = self._recent.look()
        found = self._find_tools(recent)
        if found or "sudo" in recent.values():
            self.tool_used_at = time.monotonic()
        if sys.platform == "win32":
            for pid in recent:
                self._runs.consider_attachable(pid)
            self._find_cuda(no_longer_recent)
        if listed := self._listed_by_nvml:
            self._listed_by_nvml = frozenset()
            self._find_cuda(listed - self._traced.keys())
        self._check_tracers()
        return recent, found

    def _sweep_if_due(self) -> None:
        now = time.monotonic()
        if now - self._swept > (SWEEP_GAP if self._sweep_due else SLOW_SWEEP):
            self._swept, self._sweep_due = now, False
            self._activity.forget_all_but(pids := psutil.pids())
            self._find_tools({pid: system.process_name(pid) or "" for pid in pids})
        if self._cuda_sweep_due and (waited := now - self._cuda_swept) > self._cuda_sweep_gap:
            shortest, longest = CUDA_SWEEP_GAPS
            in_demand = waited < 2 * self._cuda_sweep_gap
            self._cuda_sweep_gap = min(2 * self._cuda_sweep_gap, longest) if in_demand else shortest
            self._cuda_swept, self._cuda_sweep_due = now, False
            self._find_cuda(self._activity.that_ran({*psutil.pids()} - {os.getpid()}))

    def _find_tools(self, names: dict[int, str]) -> bool:
        debuggers = {pid for pid, name in names.items() if is_debugger(name) and system.is_ours(pid)}
        self._debuggers = debuggers | set(filter(psutil.pid_exists, self._debuggers))
        return any([self._runs.consider(pid, name) for pid, name in names.items() if is_candidate(name)])  # noqa: C419

    def _find_cuda(self, pids: Iterable[int]) -> None:
        """Work is a program that has newly loaded CUDA or opened the GPU, not an idle one that is found again."""
        pids = (pid for pid in pids if (pid, True) not in self._working or pid not in self._traced)  # maps are long
        # Whose it is comes first: Windows' Defender logs a request for the memory of some of the system's processes.
        ours = (pid for pid in pids if system.is_ours(pid) and system.uses_cuda(pid) and psutil.pid_exists(pid))
        news = {(pid, sys.platform == "linux" and system.has_opened_gpu(pid)) for pid in ours} - self._working
        if news:
            fresh = {pid for pid, _ in news} - self._traced.keys()
            # Windows names no debugger, so an attach shows only if the process was seen without one.
            self._traced = {pid: False if system.tracer_of(pid) is None else None for pid in fresh} | self._traced
            self._working = {entry for entry in self._working | news if entry[0] in self._traced}
            self.post(CudaWork(frozenset(self._traced)))
            self._runs.consider_scripts(fresh, self._traced)
            self._runs.start_scripts()

    def _check_tracers(self) -> None:
        for pid, was_traced in list(self._traced.items()):
            tracer = system.tracer_of(pid)
            self._traced[pid] = tracer is not None
            if tracer is not None and not was_traced and _came_later(tracer, pid, was_traced):
                self._runs.attached(pid, tracer)
            elif tracer == 0 and was_traced is None and self.has_nsight:
                self._runs.launched_under_debugger(pid)
            elif not psutil.pid_exists(pid):
                del self._traced[pid]


def _came_later(tracer: int, pid: int, was_traced: bool | None) -> bool:
    """Whether the debugger attached, as opposed to having launched the program."""
    if was_traced is False:
        return True
    with suppress(psutil.Error):
        return tracer != 0 and tracer not in (parent.pid for parent in psutil.Process(pid).parents())
    return False
