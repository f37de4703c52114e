import subprocess
import sys
import tempfile
import time

import psutil
import pytest

from gpuwatch.model.report import Condition, Format
from gpuwatch.reports import nsys_export, read_report
from tests.reports.files import put, read, real_nsys, sample


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.parametrize(("name", "kernels"), [("kernels.nsys-rep", 5), ("no-kernels.nsys-rep", 0)])
def test_real_nsys_counts_the_kernels_and_leaves_nothing_behind(tmp_path, scratch, name, kernels):
    path = put(tmp_path, "-run %p é.nsys-rep", sample(name))
    report = read_report(path, real_nsys())
    assert (report.format, report.condition, report.kernels) == (Format.NSYS_REP, Condition.WHOLE, kernels)
    assert (report.asked_for_gpu, report.detail, report.written_by) == (True, "", "2025.3.1.0")
    assert set(tmp_path.rglob("*")) == {path, scratch}


@pytest.mark.parametrize(("traced", "asked_for_gpu"), [("osrt,nvtx", False), ("cuda,nvtx", True)])
def test_a_real_capture_tells_whether_cuda_was_traced(tmp_path, traced, asked_for_gpu):
    path = tmp_path / "run.nsys-rep"
    command = [real_nsys(), "profile", "-t", traced, "-s", "none", "--cpuctxsw=none", "-o", path, "/bin/true"]
    subprocess.run(command, env={"HOME": tmp_path, "TMPDIR": tmp_path}, capture_output=True, check=True)
    assert read_report(path).asked_for_gpu is asked_for_gpu
    counted = read_report(path, real_nsys())
    assert (counted.kernels, counted.asked_for_gpu) == (0, asked_for_gpu)
    assert "Warning: No NVTX events collected. Does the process use NVTX?" in counted.log


def test_without_nsys_the_count_is_unknown_and_the_detail_says_why(tmp_path):
    assert "installed nsys" in read(tmp_path, "kernels.nsys-rep").detail
    report = read_report(tmp_path / "kernels.nsys-rep", tmp_path / "no-nsys")
    assert (report.condition, report.kernels) == (Condition.WHOLE, None)
    assert "could not be run" in report.detail


def test_a_failed_export_passes_on_what_nsys_said(tmp_path):
    whole = sample("kernels.nsys-rep")
    report = read_report(put(tmp_path, "x.nsys-rep", whole[:8000] + bytes(1500) + whole[9500:]), real_nsys())
    assert report.kernels is None
    assert "LZ4 decompression failed" in report.detail
    assert any("LZ4 decompression failed" in line for line in report.log)


@pytest.mark.skipif(sys.platform == "win32", reason="the wrapper is a shell script")
@pytest.mark.parametrize(
    "meanwhile", ['mv "$r" "$r.done"', 'rm "$r"; : > "$r"', 'truncate -s 9000 "$r"'], ids=["moved", "replaced", "cut"]
)
def test_a_report_that_a_sweep_takes_away_before_its_export_is_not_blamed(tmp_path, meanwhile):
    path = put(tmp_path, "r.nsys-rep", sample("kernels.nsys-rep"))
    script = f'#!/bin/sh\nr={path}\n[ "$2" = --help ] || {{ {meanwhile}; }}\nexec {real_nsys()} "$@"\n'
    nsys = put(tmp_path, "nsys", script.encode())
    nsys.chmod(0o755)
    report = read_report(path, nsys)
    assert (report.condition, report.kernels, report.log) == (Condition.WHOLE, None, ())
    assert report.detail == "It was moved or changed before its kernels were counted."


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
def test_an_nsys_that_hangs_is_ended_with_its_children(tmp_path, scratch, monkeypatch):
    monkeypatch.setattr(nsys_export, "DEADLINE_SECONDS", 2)
    nsys = put(tmp_path, "nsys", f"#!/bin/sh\nsleep 600 &\necho $! > {tmp_path}/child\nwait\n".encode())
    nsys.chmod(0o755)
    report = read_report(put(tmp_path, "kernels.nsys-rep"), nsys)
    assert (report.kernels, report.detail) == (None, "nsys did not export it within 2 seconds.")
    assert list(scratch.iterdir()) == []
    child = int((tmp_path / "child").read_text())
    while is_running(child):  # a survivor fails through the suite's timeout
        time.sleep(0.01)


def test_the_stream_of_a_killed_nsys_is_truncated(tmp_path):
    report = read(tmp_path, "capture", b"\0\xff" * 4 + sample("kernels.qdstrm")[8:3000])
    assert (report.format, report.condition, report.written_by) == (Format.QDSTRM, Condition.TRUNCATED, "2025.3.1.0")


def test_a_report_with_bytes_missing_or_added_in_the_middle_is_corrupt(tmp_path):
    whole = sample("kernels.nsys-rep")
    for changed in (whole[:5000] + whole[9000:], whole[:5000] + bytes(100) + whole[5000:]):
        assert read(tmp_path, "x.nsys-rep", changed).condition is Condition.CORRUPT
