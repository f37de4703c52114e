"""Keeps the standing verdict on the machine up to date."""

import shutil
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from gpuwatch.daemon.alerts import Alerts
from gpuwatch.daemon.jobs import Jobs
from gpuwatch.daemon.ledger import Ledger
from gpuwatch.judge.surveyor import Surveyor
from gpuwatch.judge.verdicts import Standing, judge_standing
from gpuwatch.model.finding import Finding
from gpuwatch.model.machine import Install, Machine, System
from gpuwatch.model.snapshot import Snapshot
from gpuwatch.watchers.deadline import within
from gpuwatch.watchers.processes import ProcessWatcher

GLANCE = 60.0  # seconds between looks at the driver and the kernel's settings
FULL = 300.0  # seconds between searches for tools, unless something has changed
IDLE_FULL = 1800.0  # the same, once no tool and no sudo has run for this long
SETTLE = 3.0
FIRST_SEARCH = 7.0
_SUDO = "/usr/bin/sudo"
_UNIFIED_MEMORY = "/dev/nvidia-uvm"


class Survey:
    def __init__(
        self,
        surveyor: Surveyor,
        ledger: Ledger,
        alerts: Alerts,
        jobs: Jobs,
        processes: ProcessWatcher,
        judge_runs: Callable[[], None],
    ) -> None:
        self.snapshot = Snapshot()
        self.standing = Standing()
        self._surveyor = surveyor
        self._ledger = ledger
        self._alerts = alerts
        self._jobs = jobs
        self._processes = processes
        self._judge_runs = judge_runs
        self._glanced = self._searched = self._settled_at = time.monotonic()
        self._searching = self._put_off = False
        self._first_search = True
        self._strays: deque[str] = deque(maxlen=16)  # the files of copies that were seen running, and not found

    def begin(self) -> None:
        """Arms the wake-ups before the daemon says that it is watching."""
        with suppress(TimeoutError):  # a dead mount on PATH
            within(FIRST_SEARCH, self._surveyor.find_installs)
            self.snapshot = self._armed(within(FIRST_SEARCH, self._surveyor.snapshot))
            self._judge()
        self.refresh()

    def tick(self) -> bool:
        """Whether it has looked at the machine."""
        now = time.monotonic()
        if self._put_off or now - self._searched > self._interval(now) or self._searched < self._settled_at < now:
            self.refresh()
        elif now - self._glanced > GLANCE:
            self._glanced = now
            self.update(self._surveyor.machine())
            return True
        return False

    def changed(self) -> None:
        """An upgrade removes a file before it writes the new one, so look again a little later too."""
        self._settled_at = time.monotonic() + SETTLE
        self.refresh()

    def refresh(self) -> None:
        """One search at a time, but one that is stuck on a dead mount does not end them for good."""
        self._put_off = self._searching and time.monotonic() - self._searched < GLANCE
        if not self._put_off:
            self._searching, self._searched = True, time.monotonic()
            self._jobs.start("look for tools", self._search, self._take)

    def update(self, machine: Machine) -> None:
        """Judges the known tools against newer facts. Another driver brings other libraries, to be sought anew."""
        before, self.snapshot = self.snapshot.machine, replace(self.snapshot, machine=machine)
        if (machine.driver_version, machine.driver_loaded) != (before.driver_version, before.driver_loaded):
            self.refresh()
        elif machine != before:
            self._judge()

    def remember(self, copy: Install) -> None:
        """The next launch of a copy that the search missed wakes us at once too."""
        if unknown := set(copy.files) - set(self._tool_files(self.snapshot)):
            self._strays.extend(unknown)
            self._jobs.start("watch a tool", lambda: self._armed(self.snapshot), lambda _: None)

    def _interval(self, now: float) -> float:
        """On Windows, and so under WSL, things are installed and set with no sudo to tell us."""
        idle = self.snapshot.machine.system is System.LINUX and now - self._processes.tool_used_at > IDLE_FULL
        return IDLE_FULL if idle else FULL

    def _tool_files(self, snapshot: Snapshot) -> list[str]:
        return [*self._strays, *(file for copy in snapshot.machine.installs for file in copy.files)]

    def _search(self) -> Snapshot:
        self._surveyor.find_installs()
        self._surveyor.ask_versions()
        self._surveyor.ask_host()
        return self._armed(self._surveyor.snapshot())

    def _armed(self, snapshot: Snapshot) -> Snapshot:
        tool_files = [_SUDO, shutil.which("sudo") or _SUDO, *self._tool_files(snapshot)]
        self._processes.wake_on(tool_files, [_UNIFIED_MEMORY, *self._surveyor.driver_library()])
        return snapshot

    def _take(self, snapshot: Snapshot) -> None:
        self._searching = self._first_search = False
        self.snapshot = replace(snapshot, machine=self._surveyor.machine())  # NVML may have answered meanwhile
        self._judge()

    def _judge(self) -> None:
        self._judge_runs()  # first, so that a cause they share is announced once, as the run's
        self.standing = judge_standing(self.snapshot)
        self._alerts.announce(self._ledger.stand(self.standing.verdict.findings, self._in_doubt), "standing")

    def _in_doubt(self, finding: Finding) -> bool:
        """After a start or a boot much is unknown at first, and what comes back must not be announced again."""
        copies = [tool for tool in self.standing.tools if tool.name == finding.tool]
        return self._first_search or any(
            entry.rule == finding.rule for tool in copies for entry in tool.verdict.unchecked
        )
