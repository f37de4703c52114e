"""Each command of cases/ goes through `gpuwatch check --` and then runs for real, and the two must agree."""

import json
import random
import re
import shlex
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.gpu.bench import Bench
from tests.gpu.builds import put_programs
from tests.gpu.cases import gather

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(400)]

COUNTERS_TAKEN = "a driver resource was unavailable"
TRIES = 5
SETTLING = 2  # seconds for the daemon to read the reports of a run that has ended


def cases(name):
    marks = {True: [pytest.mark.alone], False: []}
    return [pytest.param(case, id=title, marks=marks[case.runs_alone]) for title, case in gather(name).items()]


@contextmanager
def scene_of(case):
    """A bench that is set up for the case, with a daemon watching."""
    with tempfile.TemporaryDirectory() as folder, closing(Bench(folder)) as bench:
        put_programs(bench.home)
        Path(folder).chmod(0o755)
        bench.home.chmod(0o777)
        assert bench.shell(case.before).status == 0, "the scene could not be set"
        if case.beside:
            bench.keep_running(case.beside)
        if case.user:  # root's daemon would leave folders in the home that this user cannot enter
            bench.daemons_home = Path(tempfile.mkdtemp(dir=folder))
        bench.start()
        yield bench


def really(bench, case, argv, **limits):
    """Runs a command. An ncu with a TMPDIR of its own misses the shared lock, so either of two may have to retry."""
    files = set(bench.home.rglob("*"))
    for _ in range(TRIES):
        outcome = bench.attempt([*shlex.split(case.user), *argv], case.deadline, **limits)
        if case.runs_alone or COUNTERS_TAKEN not in outcome.printed:
            break
        for report in set(bench.home.rglob("*.ncu-rep*")) - files:
            report.unlink()
        time.sleep(random.uniform(0, 2))
    return outcome._replace(printed=outcome.printed + bench.shell(case.after).printed)


def objections(case, findings):
    """The rules that object, other than by the advice that the case expects."""
    expected = {*case.advice, *(["gpu-shared"] if case.beside else [])}
    return {found["rule"] for found in findings if found["rule"] not in expected or found["severity"] != "warning"}


def toasts(bench, case):
    """The rules that the daemon raised, but for what other programs on this GPU brought about."""
    time.sleep(SETTLING)
    raised = bench.history()
    bench.note("The daemon raised:", json.dumps(raised))
    others = {"gpu-shared"} if case.beside else set() if case.runs_alone else {"gpu-xid"}
    return {finding["rule"] for finding in raised} - others


def assert_works(case, outcome, pattern):
    assert outcome.status is not None, "it did not end in time"
    assert case.status in (None, outcome.status)
    assert re.search(pattern, outcome.printed), f"it did not print {pattern!r}"


@pytest.mark.parametrize("case", cases("HEALTHY"))
def test_healthy(case):
    """It is let through, works, and raises no toast."""
    with scene_of(case) as bench:
        argv = bench.split(case.command)
        findings = bench.check(shlex.join(argv), case.user)
        outcome = really(bench, case, argv)
        raised = toasts(bench, case)
        assert_works(case, outcome, case.prints)
        assert (objections(case, findings), raised) == (set(), set())


@pytest.mark.parametrize("case", cases("DOOMED"))
def test_doomed(case):
    """Its failure is predicted and happens, and the corrected command passes and works."""
    assert bool(case.works) != bool(case.incurable), "give either `works` or `incurable`"
    with scene_of(case) as bench:
        argv = bench.split(case.command)
        findings = bench.check(shlex.join(argv), case.user)
        limits = {} if case.outlasts is None else {"until": case.prints, "linger": case.outlasts}
        outcome = really(bench, case, argv, **limits)
        fixes = first_fixes(case, findings)
        if case.beside and case.works:  # a failed attach spoils the process for the next one
            bench.shell("kill -KILL {pid}")
            bench.keep_running(case.beside)
            fixes = first_fixes(case, bench.check(shlex.join(bench.split(case.command)), case.user))
        cure = follow(bench, case, fixes[0], argv) if fixes and case.works else None

        assert re.search(case.prints, outcome.printed), f"it did not print {case.prints!r}"
        assert (outcome.status is None) == (case.outlasts is not None), "it ended too late, or too soon"
        assert fixes, f"{case.rule} was not predicted"
        assert objections(case, findings) <= {case.rule}
        if cure:
            findings, outcome = cure
            assert not objections(case, findings) | ({case.rule} & {finding["rule"] for finding in findings})
            assert_works(case, outcome, case.works)


def first_fixes(case, findings):
    return [finding["fixes"][0] for finding in findings if finding["rule"] == case.rule]


def follow(bench, case, fix, argv):
    """Pastes a fix's commands into a shell. Returns the findings on the last of them, and its outcome."""
    commands = fix.splitlines()[1:]
    assert commands, "the first fix has no command"
    *steps, corrected = [*commands, shlex.join(argv)] if case.mends else commands
    for step in steps:
        assert bench.attempt([*shlex.split(case.user), "bash", "-c", step]).status == 0
    return bench.check(corrected, case.user), really(bench, case, ["bash", "-c", corrected])
