"""Turns processes into runs. One run is one event, however many processes it has."""

import itertools
import os
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from gpuwatch import tools
from gpuwatch.events import Post, RunEnded, RunOrphaned, RunSeen
from gpuwatch.model.ending import Leftover
from gpuwatch.model.launch import DEBUGGERS, LEGACY_PROFILERS, Action, Invocation, Prefix, Tool
from gpuwatch.model.run import Run
from gpuwatch.probes.context import Context
from gpuwatch.probes.launch import behind, options_reader
from gpuwatch.probes.system import system
from gpuwatch.tools.names import program_name
from gpuwatch.tools.prefixes import unwrap
from gpuwatch.watchers.deadline import within
from gpuwatch.watchers.members import Members
from gpuwatch.watchers.scripts import ScriptReader, is_fork_of

ATTACHABLE = "NSIGHT_CUDA_DEBUGGER"
STAND_IN = "GPUWATCH_SELFTEST_PID"  # marks the harmless launch of `selftest`, which is a run only to that process
# The parents of ranks, as the kernel names them.
_LAUNCHERS = (
    "mpirun",
    "mpiexec",
    "orterun",
    "orted",
    "prterun",
    "prted",
    "hydra_pmi_proxy",
    "pt_elastic",
)
# What the tools start the program through. A GUI does so without its command-line tool.
_HELPERS = {"TreeLauncherSub": (Tool.NCU_UI, Tool.NCU), "nsys-launcher": (Tool.NSYS_UI, Tool.NSYS)}
_CLOCK_TICK = 0.01
_FILE_DEADLINE = 2.0  # seconds
_NO_PREFIX = Prefix()


def is_candidate(name: str) -> bool:
    """Whether a process of this name may be a tool, or about to start one."""
    return name == "sudo" or name in _HELPERS or tools.tool_named(name) is not None


def is_debugger(name: str) -> bool:
    """Whether a process of this name may attach to another."""
    return "gdb" in name or "lldb" in name


@dataclass
class _LiveRun:
    run: Run
    context: Context
    members: Members
    leftovers: tuple[Leftover, ...] = ()


class RunFinder:
    """Groups the processes it is shown into runs, and posts `RunSeen` and `RunEnded` for each."""

    def __init__(self, post: Post) -> None:
        self._post = post
        self._live: list[_LiveRun] = []
        self._ids = itertools.count(1)
        self._names: dict[int, str] = {}  # what each member was called when it was recognised
        self._scripts = ScriptReader()

    @property
    def busy(self) -> bool:
        """Whether a run is under way, other than a tool's window or service that only waits."""
        return self._scripts.busy or any(live.run.invocation.action is not Action.HOST for live in self._live)

    @property
    def hosting(self) -> bool:
        """Whether a tool's window or service is open, from which a run may start at any time."""
        return any(live.run.invocation.action is Action.HOST for live in self._live)

    def processes_of(self, run_id: int) -> list[psutil.Process]:
        """The tool's processes that a run still has. Any thread may ask."""
        return [process for live in list(self._live) if live.run.id == run_id for process in live.members.living()]

    def consider(self, pid: int, name: str) -> bool:
        """Adds a tool's process to its run, or starts one, and returns whether the process is newly found.

        Between fork and exec a child looks just like its parent, so one that has changed its name is considered again.
        """
        with suppress(psutil.Error, OSError):
            fresh = self._names.get(pid) != name and system.is_ours(pid)
            if fresh and self._recognise(psutil.Process(pid), name):
                self._names[pid] = name
                return True
        return False

    def consider_attachable(self, pid: int) -> None:
        """Starts a run for a program that invites Visual Studio's debugger to attach.

        Where the variable that does so is set for the whole account, only CUDA programs count.
        """
        if self._run_of(pid) or not system.is_ours(pid):
            return
        with suppress(psutil.Error, OSError):
            context = system.process_context(pid)
            if (context.environment or {}).get(ATTACHABLE) != "1":
                return
            process = psutil.Process(pid)
            inherited = any(self._run_of(parent.pid) for parent in process.parents())
            if system.uses_cuda(pid) or not (inherited or _is_set_for_all(ATTACHABLE)):
                self._start(process, Invocation(Tool.VSE, Action.ATTACHABLE, target=(process.exe(),)), context)

    def consider_scripts(self, pids: Collection[int], cuda_pids: Collection[int]) -> None:
        """Has the programs of these new CUDA processes read, in case they profile themselves."""
        for pid in sorted(pids):
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if not (is_fork_of(process, cuda_pids) or self._is_inside_run(process)):
                    self._scripts.read(process)
        self._scripts.wait()

    def start_scripts(self) -> None:
        """Starts a run for each program that was found to profile itself. Ranks share one."""
        for process, invocation, context in self._scripts.finished():
            with suppress(psutil.Error, OSError):
                if not (self._is_inside_run(process) or self._join(process, invocation, context, _NO_PREFIX)):
                    self._start(process, invocation, context)

    def attached(self, pid: int, tracer: int) -> None:
        """Starts a run for a debugger that has appeared on a CUDA process. `tracer` is 0 if the system hides who."""
        if any(live.run.invocation.attach_pid == pid for live in self._live):
            return
        with suppress(psutil.Error, OSError):
            process = psutil.Process(tracer or pid)
            name = process.name()
            tool = (tools.tool_named(name) or (Tool.GDB if is_debugger(name) else None)) if tracer else Tool.VSE
            if tool in DEBUGGERS and system.is_ours(process.pid):
                invocation = Invocation(tool, Action.ATTACH, process.cmdline()[0] if tracer else "", attach_pid=pid)
                self._start(process, invocation, system.process_context(process.pid))

    def launched_under_debugger(self, pid: int) -> None:
        """Starts a run for a CUDA process that had a debugger from the first, which Windows does not name."""
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if not self._is_inside_run(process):
                invocation = Invocation(Tool.VSE, Action.LAUNCH, target=(process.exe(),))
                self._start(process, invocation, system.process_context(pid))

    def end_finished(self) -> None:
        """Ends each run whose processes are all gone, and tells of those that go on without their command."""
        for live in list(self._live):
            if not live.members.look(live.run, live.context.environment):
                self._live.remove(live)
                self._post(RunEnded(live.run.id, live.members.exit()))
            elif (leftovers := live.members.leftovers(live.run)) != live.leftovers:
                live.leftovers = leftovers
                self._post(RunOrphaned(live.run.id, leftovers))
        self._names = {pid: name for pid, name in self._names.items() if self._run_of(pid)}

    def _recognise(self, process: psutil.Process, name: str) -> bool:
        argv, context, prefix = process.cmdline(), system.process_context(process.pid), Prefix()
        if (context.environment or {}).get(STAND_IN) not in (None, str(os.getpid())):
            return False
        if name in _HELPERS:
            return self._recognise_helper(process, context, *_HELPERS[name])
        context = _with_sudos_folder(process, context)
        if name == "sudo":  # the tool may never start, and sudo's own surroundings are closed to us
            (prefix, rest), shell = unwrap(argv), system.process_context(process.ppid())
            argv, context = list(rest), replace(shell, directory=context.directory)
        read_file = options_reader(behind(prefix, context))
        invocation = _parse(argv, read_file) or (None if prefix.sudo else _parse(argv[1:], read_file))
        if invocation is None or invocation.action is Action.OFFLINE or prefix.elsewhere:
            return False
        if invocation.tool is Tool.GDB and invocation.action is not Action.ATTACH:
            return False
        if not self._join(process, invocation, context, prefix):
            self._start(process, invocation, context, prefix)
        return True

    def _recognise_helper(self, process: psutil.Process, context: Context, gui: Tool, tool: Tool) -> bool:
        owner = next(filter(None, (self._run_of(parent.pid) for parent in process.parents())), None)
        if owner and owner.run.invocation.tool is gui:
            owner.members.remove(process.pid)
            self._start(process, Invocation(tool, Action.LAUNCH, needs_counters=tool is Tool.NCU), context)
        elif owner:
            owner.members.add_helper(process)
        return owner is not None

    def _join(self, process: psutil.Process, invocation: Invocation, context: Context, prefix: Prefix) -> bool:
        """Adds the process to the run of its wrapper, of its sudo, or of its fellow ranks."""
        parents = process.parents()
        if (former := self._run_of(process.pid)) and not _same_use(former.run.invocation, invocation):
            former.members.remove(process.pid)
        above = next(filter(None, (self._run_of(member.pid) for member in (process, *parents))), None)
        if above and _same_use(above.run.invocation, invocation):
            above.members.add(process)
            if above.run.executable is None and not prefix.sudo:
                self._update(above, executable=_executable(process, invocation))
            return True
        launcher = _launcher(parents, context)
        for live in self._live:
            run, theirs = live.run, live.run.invocation
            if launcher and (run.launcher, theirs.tool, theirs.target) == (
                launcher.pid,
                invocation.tool,
                invocation.target,
            ):
                live.members.add(process)
                if _output(theirs, live.context) == _output(invocation, context):
                    self._update(
                        live, prefix=replace(run.prefix, launcher=launcher.name(), ranks=(run.prefix.ranks or 1) + 1)
                    )
                return True
        return False

    def _start(
        self, process: psutil.Process, invocation: Invocation, context: Context, prefix: Prefix = _NO_PREFIX
    ) -> None:
        parents = process.parents()
        executable = None if prefix.sudo else _executable(process, invocation)
        ancestors = tuple(parent.pid for parent in parents)
        run = Run(next(self._ids), process.pid, _started(process), invocation, prefix, executable, ancestors)
        if launcher := _launcher(parents, context):
            run = replace(run, launcher=launcher.pid)
        self._live.append(_LiveRun(run, context, Members(process)))
        self._post(RunSeen(run, context))

    def _update(self, live: _LiveRun, **changes: object) -> None:
        live.run = replace(live.run, **changes)  # type: ignore[arg-type]
        self._post(RunSeen(live.run, live.context))

    def _is_inside_run(self, process: psutil.Process) -> bool:
        runs = (self._run_of(member.pid) for member in (process, *process.parents())) if self._live else ()
        return any(live and live.run.invocation.action is not Action.HOST for live in runs)

    def _run_of(self, pid: int) -> _LiveRun | None:
        return next((live for live in self._live if pid in live.members), None)


def _is_set_for_all(variable: str) -> bool:
    if sys.platform == "win32" and variable not in os.environ:
        from gpuwatch.probes.windows.account import account_environment

        return variable in account_environment()  # it may have been set since we started
    return variable in os.environ


def _with_sudos_folder(process: psutil.Process, context: Context) -> Context:
    """An elevated tool's folder is closed to us, but not that of the sudo.exe which waits for it.

    Between the two stand at most the elevated copy of sudo, and the cmd.exe that runs a batch file.
    """
    for parent in process.parents()[:3] if context.rights.elevated and not context.directory else ():
        with suppress(psutil.Error, OSError):
            if parent.name().lower() == "sudo.exe":
                prefix, command = unwrap(parent.cmdline())
                if list(command[1:]) == process.cmdline()[1:]:
                    return replace(context, directory=Path(parent.cwd(), prefix.directory or ""))
    return context


def _parse(argv: list[str], read_file: Callable[[str], str | None]) -> Invocation | None:
    """Its options files may lie on a dead mount."""
    try:
        return within(_FILE_DEADLINE, lambda: tools.parse(argv, read_file))
    except TimeoutError:
        return tools.parse(argv)


def _same_use(outer: Invocation, inner: Invocation) -> bool:
    """A GUI is a host: what it starts is a run of its own."""
    if inner.tool is Tool.VSE:  # Visual Studio starts Nsight Monitor, and only the Monitor foretells an attach
        return False
    return outer.tool is inner.tool or ({outer.tool, inner.tool} <= LEGACY_PROFILERS and outer.action is inner.action)


def _output(invocation: Invocation, context: Context) -> Path | None:
    return Path(context.directory or "", invocation.output) if invocation.output else None


def _launcher(parents: list[psutil.Process], context: Context) -> psutil.Process | None:
    """Everything in a Slurm job descends from slurmstepd, and only a step with several tasks has ranks."""
    tasks = (context.environment or {}).get("SLURM_STEP_NUM_TASKS", "1")
    launchers = _LAUNCHERS if tasks == "1" else (*_LAUNCHERS, "slurmstepd")
    names = ((parent, program_name(system.process_name(parent.pid) or "")) for parent in parents)
    return next((parent for parent, name in names if name.startswith(launchers)), None)


def _executable(process: psutil.Process, invocation: Invocation) -> str:
    """A script's executable is its interpreter, and root's is closed to us."""
    with suppress(psutil.Error, OSError):
        if tools.tool_named(process.exe()) is invocation.tool:
            return process.exe()
    return invocation.program


def _started(process: psutil.Process) -> float:
    if sys.platform != "linux":
        return process.create_time()
    # psutil adds a boot time that is rounded to seconds, which is too coarse to compare with a file's.
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - (process.create_time() - psutil.boot_time())
    return time.time() - age + _CLOCK_TICK
