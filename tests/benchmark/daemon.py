"""Measures gpuwatch beside its peers, on a real GPU: python -m tests.benchmark.daemon [PART...]

Needs ncu, nvcc, dbus-daemon, a python3 with PyTorch, and gpustat and nvitop installed beside gpuwatch.
It changes none of the GPU's settings.
"""

import argparse
import math
import os
import queue
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from gpuwatch.monitor.machine import IDLE_SEARCH, SEARCH
from gpuwatch.watchers.processes import SLOW_SWEEP
from tests.benchmark.load import background_load
from tests.benchmark.meters import (
    GPUSTAT,
    NVITOP,
    QUIET,
    SMI_LOOP,
    cpu_seconds,
    megabytes,
    notification_server,
    nvml_is_open,
    on_a_terminal,
    our_processes,
    percent_of_a_core,
    running,
    seconds_taken,
)
from tests.gpu.builds import put_programs
from tests.gpu.cases import NCU
from tests.sandbox import GPUWATCH, Account
from tests.waiting import wait_for


def idle(account, arrivals, seconds, search_every=IDLE_SEARCH):
    """Beside the peers. The search for tools is too rare for the window, so its share is added."""
    with ExitStack() as stack:
        groups = {
            "gpustat -i 1": [stack.enter_context(on_a_terminal(account, GPUSTAT, "-i", "1"))],
            "nvitop": [stack.enter_context(on_a_terminal(account, NVITOP))],
            "nvidia-smi loop": [stack.enter_context(running(account, *SMI_LOOP, **QUIET))],
        }
        time.sleep(15)  # until they have finished starting, and our NVML has closed
        groups["gpuwatch"], opened = our_processes(account), []

        def wait():
            for _ in range(seconds):
                time.sleep(1)
                opened.append(nvml_is_open(account))

        used = percent_of_a_core(groups, wait)
        for name, cpu in used.items():
            print(f"idle, {name}: {cpu:.3f}% of a core, {megabytes(groups[name]):.1f} MB PSS")
        handles = [link for process in groups["gpuwatch"] for link in Path(f"/proc/{process.pid}/fd").iterdir()]
        devices = sum("nvidia" in str(link.readlink()) for link in handles)
        print(f"idle, gpuwatch: NVML open in {sum(opened)} of {seconds} looks, {devices} NVIDIA device handles")
        cpu = used["gpuwatch"] + 100 * seconds_of_a_search(account) / search_every
        print(f"idle, with its searches: {cpu:.3f}% of a core, {cpu / used['gpustat -i 1']:.2f} of gpustat's")


def after_a_tool(account, arrivals, seconds):
    """For half an hour after a run, it looks at the machine and for tools more often."""
    print("after a tool has run:")
    account.run(*NCU.split(), "./app")
    idle(account, arrivals, seconds, SEARCH)


def seconds_of_a_search(account):
    """`check` tells the daemon to search. This sends its message alone, since its NVML would wake the daemon too."""
    return seconds_after(account, sys.executable, "-c", "from gpuwatch.control import client; client.ask('checked')")


def seconds_of_a_sweep(account):
    """A tool's file that is opened by no tool makes the daemon look at every process."""
    return seconds_after(account, "cksum", shutil.which("ncu"))


def seconds_after(account, *argv):
    processes = our_processes(account)
    before = cpu_seconds(processes)
    assert account.run(*argv).returncode == 0, argv
    time.sleep(3)
    return cpu_seconds(processes) - before


def crowd(account, arrivals, seconds):
    with ExitStack() as stack:
        for _ in range(3000):
            stack.enter_context(running(account, "sleep", "3600"))
        time.sleep(35)  # a new process is looked at until it has grown up, which is a cost of starting, not of idling
        cpu = percent_of_a_core({"gpuwatch": our_processes(account)}, lambda: time.sleep(seconds))["gpuwatch"]
        print(f"idle with {len(psutil.pids()):,} processes: {cpu:.3f}% of a core")
        cpu += 100 * (seconds_of_a_search(account) / IDLE_SEARCH + seconds_of_a_sweep(account) / SLOW_SWEEP)
        print(f"the same, with its searches and sweeps: {cpu:.3f}% of a core")
        latency(account, arrivals, seconds)


def latency(account, arrivals, seconds, before_each=lambda: None):
    """Real ncu with its GPU hidden, from just before its exec to the notification's arrival."""
    ours, theirs = [], []
    for _ in range(30):
        before_each()
        started = time.perf_counter()
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        ncu = account.spawn(*NCU.split(), "./app", env={"CUDA_VISIBLE_DEVICES": "-1"}, **output)
        theirs.append(min(time.perf_counter() for line in ncu.stdout if "ERROR" in line or "no CUDA" in line) - started)
        ncu.wait()
        try:
            ours.append(arrivals.get(timeout=10) - started)
        except queue.Empty:
            ours.append(math.inf)
        time.sleep(0.3)
        assert arrivals.empty(), "one run gave two notifications"
    ahead = sum(mine < other for mine, other in zip(ours, theirs, strict=True))
    print(f"launches warned of: {sum(map(math.isfinite, ours))} of 30")
    print(f"exec to notification: median {statistics.median(ours) * 1e3:.0f} ms, worst {max(ours) * 1e3:.0f} ms")
    print(f"exec to ncu's error: median {statistics.median(theirs) * 1e3:.0f} ms; we were ahead in {ahead} of 30")


def loaded(account, arrivals, seconds):
    """The same launches while 1 GB of traces is being read, a CSV grows ten times a second and 5,000 files land."""
    print("under load:")
    with background_load(account, launches=30) as keep_it_up:
        latency(account, arrivals, seconds, keep_it_up)


def training(account, arrivals, seconds):
    """Beside a PyTorch training loop that no tool is watching."""
    with (
        running(account, "python3", "endless_training.py", stdout=subprocess.DEVNULL),
        on_a_terminal(account, GPUSTAT, "-i", "1") as gpustat,
    ):
        wait_for(lambda: account.json("status")["gpus"][0]["load"], timeout=60, pause=1)
        time.sleep(35)  # until the job no longer counts as a new process
        groups = {"gpuwatch": our_processes(account), "gpustat -i 1": [gpustat]}
        used = percent_of_a_core(groups, lambda: time.sleep(seconds))
        for name, cpu in used.items():
            print(f"training, {name}: {cpu:.3f}% of a core, {megabytes(groups[name]):.1f} MB PSS")
        cpu = used["gpuwatch"] + 100 * seconds_of_a_search(account) / IDLE_SEARCH
        print(f"training, with its searches: {cpu:.3f}% of a core, {cpu / used['gpustat -i 1']:.2f} of gpustat's")
        account.run("./app", "fault")
        arrivals.get(timeout=10)
        print(f"training, heard meanwhile: {account.history('gpu-xid')[-1]['title']}")


def commands(account, arrivals, seconds):
    instant_ncu = account.bin / "nsight-compute-2025.3.1/ncu"
    instant_ncu.parent.mkdir()
    instant_ncu.write_text("#!/bin/sh\necho Version 2025.3.1.0\n")
    instant_ncu.chmod(0o755)
    timed = {
        "check -- ncu": (GPUWATCH, "check", "--", *NCU.split(), "-o", "report", "./app"),
        "a first check -- ncu python": (GPUWATCH, "check", "--", *NCU.split(), "python3", "endless_training.py"),
        "run, around an ncu that exits at once": (GPUWATCH, "run", "--", instant_ncu, "-o", "report", "./app"),
        "gpustat": (GPUSTAT,),
        "nvitop -1": (NVITOP, "-1"),
    }
    times = {name: [] for name in timed}
    for _ in range(15):
        for name, argv in timed.items():
            with tempfile.TemporaryDirectory() as empty:  # a first check remembers nothing, and finds no daemon
                folders = dict.fromkeys(("XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"), empty)
                times[name].append(seconds_taken(account, *argv, env=folders if "first" in name else None))
    for name, taken in times.items():
        print(f"{name}: median {statistics.median(taken) * 1e3:.0f} ms")


def effect(account, arrivals, seconds):
    """Short kernels that are each waited for feel any contention in the driver, and ncu any in its files."""
    works = {
        "100,000 kernels": ("./app", "many", "100000"),
        "10 kernels under ncu": (*NCU.split(), "-f", "-o", "effect", "./app", "many", "10"),
    }
    times = {(name, side): [] for name in works for side in ("with", "without")}
    for _ in range(4):
        for side in ("with", "without"):
            for name, argv in works.items():
                times[name, side].append(seconds_taken(account, *argv))
            if side == "with":
                assert nvml_is_open(account)
                memory = megabytes(our_processes(account))
                account.gpuwatch("stop")
        account.start("--watch", "reports")
    for (name, side), taken in times.items():
        print(f"{name}, {side} gpuwatch: {statistics.mean(taken):.3f} s ± {statistics.stdev(taken):.3f}")
    print(f"gpuwatch with NVML open: {memory:.1f} MB PSS")


def churn(account, arrivals, seconds):
    # A child's CPU time is added when it ends, so those of the start and of an earlier part have to be gone.
    time.sleep(5)
    wait_for(lambda: len(our_processes(account)) == 2, timeout=60, pause=1)
    build = "seq 10000 | xargs -P 8 -I{} sleep 0.015"
    started = time.monotonic()
    cpu = percent_of_a_core({"ours": our_processes(account)[:2]}, lambda: account.run("sh", "-c", build))["ours"]
    print(f"{10000 / (time.monotonic() - started):.0f} new processes a second: {cpu:.2f}% of a core")
    for suffix in ("o", "csv"):
        processes = our_processes(account)[:2]  # the readers' time counts once they have left
        before = last = cpu_seconds(processes)
        for number in range(50_000):
            (account.home / f"reports/{number}.{suffix}").write_text("a,b\n1,2\n")
        while time.sleep(5) or cpu_seconds(processes) - last > 0.05:
            last = cpu_seconds(processes)
        print(f"50,000 .{suffix} files: {last - before:.1f} s of CPU, then {megabytes(processes):.1f} MB PSS")


PARTS = {
    part.__name__: part for part in (idle, crowd, after_a_tool, latency, loaded, commands, training, effect, churn)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seconds", type=int, default=300, help="the window of idle, crowd and training")
    arguments = parser.parse_args()
    print(
        subprocess.getoutput("nvidia-smi --query-gpu=name,driver_version --format=csv,noheader"), sys.version.split()[0]
    )
    with tempfile.TemporaryDirectory() as folder:
        account = Account(folder)
        account.environment["LD_LIBRARY_PATH"] = os.environ.get("LD_LIBRARY_PATH", "")
        put_programs(account.home)
        (account.home / "reports").mkdir()
        with notification_server(account) as arrivals:
            try:
                account.start("--watch", "reports")
                for name in arguments.parts or PARTS:
                    PARTS[name](account, arrivals, arguments.seconds)
            finally:
                account.close()


if __name__ == "__main__":
    main()
