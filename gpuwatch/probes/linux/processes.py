"""What /proc tells an ordinary user about a process."""

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from gpuwatch.model.launch import Rights
from gpuwatch.probes.context import Context
from gpuwatch.probes.linux.files import field, text

assert sys.platform != "win32"

CAPABILITIES = {"CAP_SYS_PTRACE": 19, "CAP_SYS_ADMIN": 21, "CAP_PERFMON": 38}
_CPUCLOCK_SCHED = 2
_LIBCUDA = "/libcuda.so"
_EXEC_PAUSES = (0.001, 0.002, 0.005, 0.02, 0.05, 0.2, 0.5, 0)  # seconds
_INITIAL_NAMESPACE = ["0", "0", "4294967295"]
_CONTAINER_MARKS = (".dockerenv", "run/.containerenv", ".singularity.d", "run/secrets/kubernetes.io")


def own_context() -> Context:
    directory = None
    with suppress(OSError):
        directory = Path.cwd()
    return Context(read_rights(Path("/proc/self"), Path("/")), dict(os.environ), directory)


def process_context(pid: int) -> Context:
    """The environment, folder and root of another user's process, such as a tool under sudo, are closed to us."""
    process = Path(f"/proc/{pid}")
    environment = directory = None
    with suppress(OSError):
        directory = (process / "cwd").readlink()
        environment = _read_environment(process)
    root: Path | None = Path("/")
    if _first_mount(process) != _first_mount(Path("/proc/self")):
        root = process / "root" if directory else None
    return Context(read_rights(process, root), environment, directory, root)


def _read_environment(process: Path) -> dict[str, str] | None:
    """Waits out an exec, in the middle of which the environment reads as empty or cut short, and the arguments too."""
    for pause in _EXEC_PAUSES:
        block, arguments, again = ((process / name).read_bytes() for name in ("environ", "cmdline", "environ"))
        if arguments and block == again:
            return dict(entry.split("=", 1) for entry in os.fsdecode(block).split("\0") if "=" in entry)
        (process / "cwd").readlink()  # raises if it has ended instead
        time.sleep(pause)
    return None


def read_rights(process: Path, root: Path | None) -> Rights:
    status, uid_map = text(process / "status"), text(process / "uid_map")
    if not status:
        return Rights()
    return Rights(
        uid=int((field(status, "Uid") or "").split()[1]),
        capabilities=_capabilities(status, "CapEff"),
        user_namespace=uid_map is not None and uid_map.split() != _INITIAL_NAMESPACE,
        container=any(os.path.lexists(root / mark) for mark in _CONTAINER_MARKS) if root else None,
        profiler_node=_may_read_profiler_node(root) if root else None,
    )


def as_root(rights: Rights) -> Rights:
    """sudo gives every capability that this container or service allows at all."""
    return replace(rights, uid=0, capabilities=_capabilities(text("/proc/self/status") or "", "CapBnd"))


def pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208


def process_name(pid: int) -> str | None:
    """Called for every process on the machine, so it makes three system calls where `open` makes seven."""
    try:
        file = os.open(f"/proc/{pid}/comm", os.O_RDONLY)
        try:
            return os.read(file, 128).decode(errors="replace").removesuffix("\n")
        finally:
            os.close(file)
    except OSError:
        return None


def is_ours(pid: int) -> bool:
    """This user's own process, or one of root's that this user's sudo started."""
    names = []
    while status := text(f"/proc/{pid}/status"):
        uid = int((field(status, "Uid") or "").split()[0])
        names.append(field(status, "Name"))
        if uid == os.getuid():
            return len(names) == 1 or "sudo" in names
        if uid != 0:
            break
        pid = int(field(status, "PPid") or 0)
    return False


def cgroup_of(pid: int) -> str | None:
    """The control groups of a process, by which Slurm and container runtimes share out the GPUs."""
    return text(f"/proc/{pid}/cgroup")


def tracer_of(pid: int) -> int | None:
    return int(field(text(f"/proc/{pid}/status"), "TracerPid") or 0) or None


def uses_cuda(pid: int) -> bool | None:
    maps = text(f"/proc/{pid}/maps")
    return None if maps is None else _LIBCUDA in maps and not _only_monitors(maps)


def driver_loaders(pids: Iterable[int]) -> dict[int, bool]:
    """Those of the processes that have loaded libcuda, each with whether it uses CUDA."""
    return {pid: not _only_monitors(maps) for pid in pids if _LIBCUDA in (maps := text(f"/proc/{pid}/maps") or "")}


def has_loaded_driver(pid: int) -> bool:
    return pid in driver_loaders([pid])


def _only_monitors(maps: str) -> bool:
    """NVML loads libcuda too, so a program that has it, as nvidia-smi does, uses CUDA only if it has a context."""
    return "/libnvidia-ml.so" in maps and "/dev/nvidia-uvm" not in maps


def cpu_time(pid: int) -> int | None:
    """Nanoseconds, or None for a thread. The clock is clock_getcpuclockid's, and far cheaper to read than /proc."""
    try:
        return time.clock_gettime_ns(~pid << 3 | _CPUCLOCK_SCHED)
    except OSError:
        return None


def has_opened_gpu(pid: int) -> bool:
    with suppress(OSError):
        return any(os.path.realpath(file).startswith("/dev/nvidia") for file in Path(f"/proc/{pid}/fd").iterdir())
    return False


def last_pid() -> int | None:
    """The PID that the kernel gave out last."""
    with suppress(OSError, IndexError):  # a sandbox may hide it
        return int(os.pread(_load_average(), 128, 0).split()[-1]) or None
    return None


@cache
def _load_average() -> int:
    """Kept open, since opening it would be most of the cost of an idle look."""
    return os.open("/proc/loadavg", os.O_RDONLY)


def _capabilities(status: str, name: str) -> tuple[str, ...]:
    mask = int(field(status, name) or "0", 16)
    return tuple(capability for capability, bit in CAPABILITIES.items() if mask >> bit & 1)


def _first_mount(process: Path) -> bytes:
    """Mount ids differ between namespaces, and unlike the namespace's own id they are public."""
    with suppress(OSError), (process / "mountinfo").open("rb") as mounts:
        return mounts.readline()
    return b""


def _may_read_profiler_node(root: Path) -> bool:
    """The grant is often an ACL, so the kernel is asked rather than the mode bits."""
    minor = field(text(root / "proc/driver/nvidia/capabilities/profiler-device"), "DeviceFileMinor")
    return bool(minor) and os.access(root / f"dev/nvidia-caps/nvidia-cap{minor}", os.R_OK)
