"""`demo`: what happened to real users, replayed through the rules and the notifier."""

import json
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpuwatch import rules
from gpuwatch.desktop import terminal
from gpuwatch.desktop.backend import BALLOONS
from gpuwatch.desktop.session import Desktop
from gpuwatch.judge import snapshots
from gpuwatch.model.errors import UserError
from gpuwatch.model.finding import Finding, Severity
from gpuwatch.model.live import Underway
from gpuwatch.model.occasion import Occasion
from gpuwatch.model.snapshot import Snapshot

INCIDENTS = Path(__file__).parents[1] / "incidents"
COMMONEST = ("ncu-refused", "ncu-runs-away")
PATIENCE = 10  # seconds; from WSL a notification has to start PowerShell


def demo(arguments: Namespace) -> int:
    """Plays one incident or all, the commonest first."""
    files = {name: INCIDENTS / f"{name}.json" for name in COMMONEST}
    files |= {file.stem: file for file in sorted(INCIDENTS.glob("*.json"))}
    if arguments.name not in (None, *files):
        raise UserError(f"there is no demo {arguments.name!r}; choose from {', '.join(files)}")
    chosen = [files[arguments.name]] if arguments.name else list(files.values())
    print("This is a demo: nothing below is about this machine, and nothing goes into the history.\n")
    with tempfile.TemporaryDirectory(prefix="gpuwatch-demo-") as pages:
        desktop = Desktop(lambda command: None, lambda: None, Path(pages), tray=False)
        desktop.start()
        try:
            notified = _play(chosen, desktop)
        finally:
            desktop.stop()
    if not notified:
        print("On a desktop, each of these is also a notification. None could be shown here.")
    print("`gpuwatch check` judges this machine, and `gpuwatch start` watches it.")
    return 0


def _play(files: Sequence[Path], desktop: Desktop) -> bool:
    """Whether the notifications reached the screen. After one has not, the others are not waited for."""
    notified = True
    for file in files:
        incident, snapshot = json.loads(file.read_bytes()), snapshots.load(file)
        findings = _findings(snapshot, incident.get("underway"))
        print(f"Demo: {file.stem}")
        for line in incident["story"]:
            print(*terminal.wrapped(line, "  ", sys.stdout), sep="\n")
        print()
        terminal.show(findings, sys.stdout)
        if notified:
            at_a_launch = bool(snapshot.launches) and "underway" not in incident
            desktop.notify(findings, f"demo:{file.stem}", Occasion(ahead=at_a_launch, run="demo"), demo=True)
            notified = _delivered(desktop)
        if notified and _has_audience():  # a notification's button works only while we run
            print("Press Enter to go on. ", end="", flush=True)
            sys.stdin.readline()
            print()
    return notified


def _delivered(desktop: Desktop) -> bool:
    """A daemon would keep the notification for a desktop that comes later. We give up once we know there is none."""
    deadline = time.monotonic() + PATIENCE
    while not desktop.flush(0.05):
        lacks = set(desktop.limits()) - {BALLOONS}  # those come, each in its turn
        if lacks or time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def _findings(snapshot: Snapshot, progress: dict[str, Any] | None) -> list[Finding]:
    """The findings on the snapshot, or with `progress` on its launch while that runs."""
    if progress:
        launch = snapshot.launches[0]
        verdict = rules.apply(snapshot.machine, Underway(launch, **progress), launch.tool.value)
    else:
        verdict = snapshots.replay(snapshot).verdict
    return [finding for finding in verdict.findings if finding.severity is not Severity.NOTE]


def _has_audience() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())
