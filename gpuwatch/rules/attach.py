"""Will the debugger get hold of the program, and see its kernels?"""

from gpuwatch.model.finding import Fix, Severity
from gpuwatch.model.launch import Action, Launch, Role, Tool, Variable
from gpuwatch.model.machine import Machine, System
from gpuwatch.model.run import Attached
from gpuwatch.rules.commands import rerun
from gpuwatch.rules.facts import (
    debugs_gpu,
    has_capability,
    neighbours,
    on_windows_host,
    only_tcc,
    preempts_in_software,
    stated_version,
    tool_version,
    uses_gpu,
    variable,
)
from gpuwatch.rules.rule import Problem, Problems, Rule, UnknownFactError, known

_LAUNCH_INSTEAD = Fix("Launch the program under the debugger instead of attaching.")
_INTERFACE_KEY = r"HKLM\SOFTWARE\NVIDIA Corporation\GPUDebugger"


def _allow_ptrace(scope: int) -> Fix:
    return Fix(
        "Allow debugging until the next boot. Any program could then read the memory of its user's other programs.",
        ("sudo sysctl kernel.yama.ptrace_scope=0",),
        (f"sudo sysctl kernel.yama.ptrace_scope={scope}",),
        admin=True,
    )


def _attachees_temp(launch: Launch) -> dict[Variable, str | None]:
    return {Variable.TMPDIR: (launch.attachee and launch.attachee.tmpdir) or None}


def _ways_to_trace(machine: Machine, launch: Launch, scope: int | None = None) -> list[Fix]:
    """A container can change neither its capabilities nor the kernel's settings."""
    if launch.rights.container:
        return [Fix("Restart the container with this capability.", ("docker run --cap-add=SYS_PTRACE ...",))]
    root = rerun(machine, launch, "Run the debugger as root.", sudo=True, environment=_attachees_temp(launch))
    return [root, _allow_ptrace(scope)] if scope else [root]


@Rule(
    "ptrace-blocked",
    Severity.BLOCKER,
    "The kernel will refuse the debugger",
    [_LAUNCH_INSTEAD, Fix("Run the debugger as the program's owner, or as root."), _allow_ptrace(1)],
    when=lambda launch: launch.tool in (Tool.CUDA_GDB, Tool.GDB) and launch.action in (Action.LAUNCH, Action.ATTACH),
    errors=[
        "ptrace: Operation not permitted",
        "Could not attach to process. If your uid matches",
        "check the setting of /proc/sys/kernel/yama/ptrace_scope",
        "try running ... /proc/sys/kernel/yama/ptrace_scope",
    ],
)
def ptrace_blocked(machine: Machine, launch: Launch) -> Problems:
    """Attaching to another user's process needs CAP_SYS_PTRACE, and a process takes one debugger at a time. Beyond
    that, Yama's `ptrace_scope` decides: at 1 launching works and attaching does not, unless the program opts in with
    `PR_SET_PTRACER`; at 2 both need CAP_SYS_PTRACE; at 3 nobody may debug until the next boot.
    """
    target = launch.attachee
    if machine.system is System.WINDOWS or (target and (target.traced_by_us or not target.exists)):
        return
    if target and target.traced_by_other:
        evidence = [f"Process {target.pid} is already traced by {target.traced_by_other}."]
        yield Problem(evidence, [Fix(f"Detach {target.traced_by_other} first.")])
        return
    scope = known(machine.ptrace_scope, "ptrace_scope")
    if scope == 3:
        fix = Fix("Set kernel.yama.ptrace_scope below 3 in /etc/sysctl.d, then reboot.", admin=True)
        yield Problem(["kernel.yama.ptrace_scope is 3: nobody may debug, not even root."], [fix])
    elif has_capability(launch, "CAP_SYS_PTRACE"):
        return
    elif scope == 2:
        evidence = ["kernel.yama.ptrace_scope is 2, and the launch lacks CAP_SYS_PTRACE."]
        yield Problem(evidence, _ways_to_trace(machine, launch, scope))
    elif target and known(target.uid, "the program's owner") != known(launch.rights.uid, "the launch's user"):
        evidence = [f"Process {target.pid} belongs to uid {target.uid}, and the debugger runs as {launch.rights.uid}."]
        yield Problem(evidence, [Fix("Run the debugger as the program's owner."), *_ways_to_trace(machine, launch)])
    elif scope == 1 and launch.action is Action.ATTACH:
        evidence = ["kernel.yama.ptrace_scope is 1: attaching fails, unless the program opted in with PR_SET_PTRACER."]
        fixes = [_LAUNCH_INSTEAD, *_ways_to_trace(machine, launch, scope)]
        yield Problem(evidence, fixes, title="The kernel will most likely refuse the attach")


@Rule(
    "attach-unsupported",
    Severity.BLOCKER,
    "This attach cannot work",
    [_LAUNCH_INSTEAD, Fix("Give the debugger the same TMPDIR as the program, and leave software preemption off.")],
    when=lambda launch: launch.tool is Tool.CUDA_GDB and launch.action is Action.ATTACH and uses_gpu(launch),
    errors=[
        "Attaching to a running CUDA process with software preemption",
        "does not support attaching to a running CUDA",
        "Attaching to process running on watchdogged GPU",
        "Attaching not possible. Please verify that software preemption",
        "CUDBG_ERROR_ATTACH_NOT_POSSIBLE",
    ],
    hints=["Timed out waiting for the CUDA API to initialize"],
)
def attach_unsupported(machine: Machine, launch: Launch) -> Problems:
    """cuda-gdb cannot attach when its TMPDIR differs from the program's, with software preemption on, to a client of
    MPS, or under WSL from CUDA 13.1. With another TMPDIR it stops the program, waits, and then sees no CUDA device.
    A second attach to that process hangs, even with the right TMPDIR.
    """
    target = launch.attachee
    if target and not target.exists:
        yield Problem([f"There is no process {target.pid}."], [Fix("Look up the program's PID again.")], subject="gone")
        return
    if machine.system is System.WSL and tool_version(launch) >= (13, 1):
        yield Problem(["From CUDA 13.1, cuda-gdb cannot attach under WSL."], [_LAUNCH_INSTEAD], subject="wsl")
    for server in neighbours(launch, Role.MPS)[:1]:
        evidence = [f"{server.name} is running (PID {server.pid}), and a client of MPS cannot be attached to."]
        yield Problem(
            evidence, [Fix("Run the program outside MPS.")], Severity.WARNING, "This attach may not work", "mps"
        )
    if stated_version(launch) < (13,) and preempts_in_software(launch):  # CUDA 13 dropped the GPUs that needed it
        turn_off = Fix("Turn it off for the attach: leave out `set cuda software_preemption on`.")
        if "software-preemption" not in launch.invocation.options:
            off = {Variable.CUDA_DEBUGGER_SOFTWARE_PREEMPTION: None}
            turn_off = rerun(machine, launch, "Turn it off for the attach.", environment=off)
        fixes = [turn_off, _LAUNCH_INSTEAD]
        yield Problem(["Software preemption is on."], fixes, subject="preemption")
    if target:
        theirs = known(target.tmpdir, f"the environment of process {target.pid}") or "/tmp"
        ours = variable(launch, Variable.TMPDIR) or "/tmp"
        if ours.rstrip("/") != theirs.rstrip("/"):
            text = "Give the debugger the program's TMPDIR. If an attach has already failed, restart the program first."
            yield Problem(
                [f"The debugger's TMPDIR is {ours}, and that of process {target.pid} is {theirs}."],
                [rerun(machine, launch, text, environment={Variable.TMPDIR: theirs})],
                title="The debugger and the program have different temp folders",
                subject="tmpdir",
            )


@Rule(
    "wsl-debugger-disabled",
    Severity.BLOCKER,
    "The GPU debugger interface is off in Windows",
    [
        Fix(
            "Turn it on from an elevated Windows terminal. For WSL, then run wsl --shutdown.",
            (f'reg.exe add "{_INTERFACE_KEY}" /v EnableInterface /t REG_DWORD /d 1 /f',),
            (f'reg.exe delete "{_INTERFACE_KEY}" /v EnableInterface /f',),
            admin=True,
        )
    ],
    when=lambda launch: (
        (launch.tool is Tool.SANITIZER and uses_gpu(launch)) or (launch.tool is Tool.CUDA_GDB and debugs_gpu(launch))
    ),
    errors=["Failed to initialize WDDM debugger interface", "run EnableDebuggerInterface.bat"],
)
def wsl_debugger_disabled(machine: Machine, launch: Launch) -> Problems:
    """compute-sanitizer on Windows, and both it and cuda-gdb under WSL, need the registry value `EnableInterface`.
    Without it the sanitizer refuses the device, and kernel breakpoints never fire, with no message.
    """
    if on_windows_host(machine) and not only_tcc(machine) and machine.has_nvidia is not False:
        settings = known(machine.windows, "the Windows registry")
        if not known(settings.debugger_interface, "the Windows registry"):
            yield Problem([f"EnableInterface is not 1 under {_INTERFACE_KEY}."])


@Rule(
    "no-debug-info",
    Severity.WARNING,
    "The kernels were built without debug information",
    [Fix("Rebuild with -G. It turns off device optimisation, so keep it out of release builds.", ("nvcc -g -G ...",))],
    when=lambda launch: debugs_gpu(launch) and bool(launch.invocation.target or launch.attachee or launch.binary),
    hints=["GPU that is not currently debuggable", "or the breakpoint address could not be obtained"],
)
def no_debug_info(machine: Machine, launch: Launch) -> Problems:
    """Without `nvcc -G` the debugger cannot stop on a kernel's source lines or show its variables. `-g` covers host
    code only. Kernels that a program loads from libraries or compiles as it runs cannot be checked.
    """
    if launch.binary and not launch.binary.device_code:
        raise UnknownFactError("the program embeds no device code")
    if not known(launch.binary and launch.binary.device_debug_info, "how the program's kernels were built"):
        yield Problem(["The program embeds device code, and none of it was built with -G."])


@Rule("debugger-attached", Severity.NOTE, "Attach to a running process", [Fix("Nothing needs doing.")], about=Attached)
def debugger_attached(machine: Machine, attached: Attached) -> Problems:
    """A record of each attach that the daemon sees, for the history. It is never a fault."""
    target = attached.launch.attachee
    name = f"process {target.pid}" + (f" ({target.name})" if target.name else "") if target else "a running process"
    yield Problem([f"{attached.launch.tool} was asked to attach to {name}."], title=f"Attach to {name}")
