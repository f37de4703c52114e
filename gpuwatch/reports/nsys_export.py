"""Counting the kernels of an .nsys-rep, whose events only nsys itself can decode."""

import os
import subprocess
import textwrap
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from gpuwatch.model.report import Condition, Report
from gpuwatch.reports import database, nsys_capture, scratch
from gpuwatch.reports.log import BoundedLog
from gpuwatch.reports.source import ReadError
from gpuwatch.reports.text import read_lines
from gpuwatch.tools.environment import without_users_code

DEADLINE_SECONDS = 120.0


def count_kernels(report: Report, nsys: Path, as_read: os.stat_result) -> Report:
    """Adds the count, or else why there is none. `as_read` is the file's status when `report` was made of it."""
    try:
        with scratch.folder() as folder:
            counted = _count(report, nsys.absolute(), Path(folder))
    except subprocess.TimeoutExpired:
        return replace(report, detail=f"nsys did not export it within {DEADLINE_SECONDS:g} seconds.")
    except OSError as error:
        return replace(report, detail=f"nsys could not be run to count its kernels: {error}.")
    if counted.kernels is None and not _is_unchanged(Path(report.path), as_read):  # what nsys said is not about it
        return replace(report, detail="It was moved or changed before its kernels were counted.")
    return counted


def _is_unchanged(path: Path, before: os.stat_result) -> bool:
    with suppress(OSError):
        now = path.stat()
        return (now.st_size, now.st_mtime_ns) == (before.st_size, before.st_mtime_ns)
    return False


def _count(report: Report, nsys: Path, folder: Path) -> Report:
    # A full export is many times the report's size, but old releases can write no other.
    if not any("--tables" in line for line in _run([str(nsys), "export", "--help"], folder)[1]):
        return _export(report, nsys, folder)
    counted = _export(report, nsys, folder, *database.NSYS_TABLES_READ)
    if counted.kernels == 0 and counted.asked_for_gpu is not False:
        return _export(report, nsys, folder, *database.NSYS_TABLES_READ, *nsys_capture.TABLES)
    return counted


def _export(report: Report, nsys: Path, folder: Path, *tables: str) -> Report:
    export = folder / f"{len(tables)}-tables.sqlite"
    command = [str(nsys), "export", "--type=sqlite", "--quiet=true", f"--output={export}"]
    if tables:
        command.append(f"--tables={','.join(tables)}")
    status, output = _run([*command, str(Path(report.path).absolute())], folder)
    if status or not export.exists():
        log = BoundedLog(output).lines()
        reason = textwrap.shorten(" ".join(log), 300) or f"exit status {status}"
        return replace(report, detail=f"nsys could not export it: {reason}", log=log)
    unreadable = replace(report, detail="nsys exported it to a database that gpuwatch cannot read.")
    try:
        with export.open("rb") as file:
            counted = database.read(file, replace(report, path=str(export), size=export.stat().st_size, detail=""))
    except ReadError:
        return unreadable
    if counted.condition is not Condition.WHOLE:
        return unreadable
    asked_for_gpu = report.asked_for_gpu if counted.asked_for_gpu is None else counted.asked_for_gpu
    found = {name: getattr(counted, name) for name in ("kernels", "graphs", "detail", "log", "capture")}
    return replace(report, **found, asked_for_gpu=asked_for_gpu, secrets=counted.secrets or report.secrets)


def _run(command: list[str], folder: Path) -> tuple[int, list[str]]:
    # Output goes to a file: a pipe would stay open for as long as any child of nsys lived.
    with (folder / "output.txt").open("w+b") as output:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=folder,
            env=without_users_code(os.environ) | {"TMPDIR": str(folder)},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        with suppress(psutil.Error):  # it must take no time from the program that is being measured
            psutil.Process(process.pid).nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
        try:
            status = process.wait(DEADLINE_SECONDS)
        except BaseException:
            _end(process)
            raise
        output.seek(0)
        return status, list(read_lines(output))


def _end(process: subprocess.Popen[bytes]) -> None:
    """The installed nsys is often a script, with the real one as its child."""
    with suppress(psutil.Error):
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
    process.kill()
    process.wait()
