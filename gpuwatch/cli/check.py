"""`check`. Its imports come late, so that NVML is at work in its own process while they load."""

from argparse import Namespace
from collections.abc import Sequence

from gpuwatch.model.errors import UserError
from gpuwatch.probes.nvml import NvmlChild


def check(arguments: Namespace) -> int:
    if arguments.command and arguments.metrics:
        raise UserError("--metrics describes the machine, so it does not go with a command")
    if not arguments.command:
        from gpuwatch.cli.machine import check_machine

        return check_machine(arguments, _muted_by_config(arguments))
    # The child is not waited for: it ends by itself once it has answered, or soon after we do.
    return _check_command(arguments, None if arguments.snapshot else NvmlChild(once=True))


def _muted_by_config(arguments: Namespace) -> Sequence[str]:
    """Reading the config also reports a mistake in it."""
    from gpuwatch.cli.output import load_config
    from gpuwatch.store import paths

    return load_config(arguments.config).rules.mute if arguments.config or paths.may_have_config() else ()


def _check_command(arguments: Namespace, nvml: NvmlChild | None) -> int:
    from gpuwatch.cli.output import conclude, muting
    from gpuwatch.judge.commands import judge_command, judge_command_on
    from gpuwatch.model.finding import Unchecked, Verdict

    muted = muting(_muted_by_config(arguments))
    if arguments.snapshot:
        from gpuwatch.judge import snapshots

        verdict = judge_command_on(snapshots.load(arguments.snapshot), arguments.command)
    else:
        verdict = judge_command(arguments.command, nvml)
    if verdict is None and (reason := _why_opaque(arguments.command)):
        verdict = Verdict(unchecked=(Unchecked("every-rule", reason),))
        closing = "If it starts a tool, check that tool's own command line."
    elif verdict is None:
        verdict, closing = Verdict(), "Nothing to check: this command does no profiling or debugging on a GPU."
    else:
        closing = "No blocker in what could be checked." if verdict.unchecked else "Nothing stands in its way."
    status = conclude(arguments, verdict, muted)
    if not arguments.json and not verdict.blocked:
        print(closing)
    return status


def _why_opaque(command: Sequence[str]) -> str | None:
    """None if the command names a tool. Any other program may start one that we cannot see."""
    import shutil

    from gpuwatch import tools
    from gpuwatch.model.text import suggestion
    from gpuwatch.tools.names import NAMES
    from gpuwatch.tools.prefixes import unwrap

    _, rest = unwrap(command)
    if tools.parse(rest):
        return None
    typo = suggestion(rest[0], NAMES) if rest and not shutil.which(rest[0]) else ""
    return f"the command names no profiler or debugger, and what it starts cannot be seen{typo}"
