"""The Linux probes, on recorded trees and on real processes."""

import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gpuwatch.model.launch import Rights, Tool
from gpuwatch.model.machine import Adapter, System, Vendor
from gpuwatch.probes import linux
from gpuwatch.probes.context import Context
from gpuwatch.probes.linux.libraries import _cached
from gpuwatch.probes.linux.nodes import has_node_maker, missing_nodes
from gpuwatch.probes.linux.processes import read_rights
from gpuwatch.tools.xid import parse_xid
from tests.programs import need
from tests.trees import H100_BUS, INTEL, NVIDIA, RECORDED, Tree

OPTION = "options nvidia NVreg_RestrictProfilingToAdminUsers"


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path)


def test_the_recorded_h100(tree):
    tree.add_h100()
    machine = linux.read_machine(tree.root)
    assert machine.adapters == (Adapter(Vendor.NVIDIA, "NVIDIA H100 80GB HBM3", H100_BUS, None, False, "nvidia"),)
    assert (machine.system, machine.driver_loaded, machine.driver_version) == (System.LINUX, True, "580.178.04")
    assert (machine.counters_restricted, machine.ptrace_scope, machine.perf_event_paranoid) == (False, 0, 2)


def test_the_proprietary_modules_banner(tree):
    tree.write("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.127.05  Tue Oct  8")
    assert linux.read_machine(tree.root).driver_version == "550.127.05"


def test_no_adapter_is_told_from_no_way_to_list_them(tree, tmp_path):
    assert linux.read_machine(tree.root).has_nvidia is False
    assert linux.read_machine(tmp_path / "nothing").has_nvidia is None


def test_a_sleeping_gpu_is_not_asked_for_its_name(tree):
    tree.add_h100(status="suspended")
    (adapter,) = linux.read_machine(tree.root).adapters
    assert (adapter.asleep, adapter.name) == (True, None)


def test_a_hybrid_laptop_under_nouveau(tree):
    tree.add_adapter("0000:00:02.0", INTEL, "i915")
    tree.write("sys/bus/pci/devices/0000:00:02.0/drm/card0/card0-eDP-1/enabled", "enabled")
    tree.add_adapter("0000:01:00.0", NVIDIA, "nouveau")
    machine = linux.read_machine(tree.root)
    seen = [(adapter.vendor, adapter.kernel_driver, adapter.drives_display) for adapter in machine.adapters]
    assert seen == [(Vendor.INTEL, "i915", True), (Vendor.NVIDIA, "nouveau", None)]
    assert machine.driver_loaded is False


@pytest.mark.parametrize(
    ("files", "opened_in"),
    [
        ({"etc/modprobe.d/a.conf": f"{OPTION}=0"}, "/etc/modprobe.d/a.conf"),
        ({"etc/modprobe.d/a.conf": f"# {OPTION}=0"}, None),
        ({"etc/modprobe.d/a.conf": "nvidia NVreg_RestrictProfilingToAdminUsers=0"}, None),
        ({"etc/modprobe.d/a.txt": f"{OPTION}=0"}, None),
        ({"etc/modprobe.d/a.conf": f"{OPTION}=0", "lib/modprobe.d/b.conf": f"{OPTION}=1"}, None),
        ({"etc/modprobe.d/a.conf": f"{OPTION}=0", "lib/modprobe.d/a.conf": f"{OPTION}=1"}, "/etc/modprobe.d/a.conf"),
    ],
)
def test_modprobe_files_count_as_modprobe_reads_them(tree, files, opened_in):
    tree.add_h100(restricted=True)
    for name, text in files.items():
        tree.write(name, text)
    assert linux.read_machine(tree.root).counters_opened_in == opened_in


def test_rights_come_from_the_effective_set_and_the_namespace(tree):
    tree.write("proc/7/status", "Uid:\t1000\t0\t0\t0\nCapEff:\t0000004000000000\nCapBnd:\t000001ffffffffff")
    tree.write("proc/7/uid_map", "         0       1000          1")
    tree.write(".dockerenv", "")
    assert read_rights(tree.root / "proc/7", tree.root) == Rights(0, ("CAP_PERFMON",), True, True, False)


def test_the_profiler_node_is_found_by_its_published_minor(tree):
    tree.write("proc/7/status", "Uid:\t1\t1\t1\t1")
    tree.write("proc/driver/nvidia/capabilities/profiler-device", "DeviceFileMinor: 4324\nDeviceFileMode: 256")
    assert not read_rights(tree.root / "proc/7", tree.root).profiler_node
    tree.write("dev/nvidia-caps/nvidia-cap4324", "")
    assert read_rights(tree.root / "proc/7", tree.root).profiler_node


def test_libraries_resolve_inside_a_containers_root(tree):
    tree.write("opt/driver/libcuda.so.570.26", "x" * 100)
    (tree.root / "usr/lib").mkdir(parents=True)
    (tree.root / "usr/lib/libcuda.so.1").symlink_to("/opt/driver/libcuda.so.570.26")
    found = linux.find_libraries(Context(Rights(), {}, Path("/"), tree.root), Tool.CUDA_GDB, None)
    assert (found.libcuda, found.libcuda_version, found.debugger_backend) == ("/usr/lib/libcuda.so.1", "570.26", "")


def test_libraries_are_unknown_where_the_environment_is():
    assert linux.find_libraries(Context(Rights()), Tool.NCU, None).libcuda is None


def test_the_loaders_cache_is_read_as_ldconfig_reads_it():
    listed = subprocess.check_output([need("/sbin/ldconfig"), "-p"], text=True).splitlines()
    expected = next(line.split()[-1] for line in listed if line.split()[0] == "libc.so.6" and "64" in line.split()[1])
    assert _cached(Context(Rights()), "libc.so.6")[0] == expected


def test_a_process_is_read_in_its_own_surroundings(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", "echo; read line"], cwd=tmp_path, env={"A": "b=c"}, **pipes) as process:
        process.stdout.readline()  # Popen returns before the kernel has laid out the new environment
        context = linux.process_context(process.pid)
        assert (context.environment["A"], context.directory, context.root) == ("b=c", tmp_path, Path("/"))
        assert (linux.is_ours(process.pid), linux.uses_cuda(process.pid)) == (True, False)


@pytest.mark.parametrize(
    ("mapped", "loaders"),
    [
        ("/libc.so.6", {}),
        ("/libcuda.so.1", {7: True}),
        ("/libcuda.so.1 /libnvidia-ml.so.1", {7: False}),
        ("/libcuda.so.1 /libnvidia-ml.so.1 /dev/nvidia-uvm", {7: True}),
    ],
)
def test_a_monitor_loads_the_driver_without_using_cuda(monkeypatch, mapped, loaders):
    monkeypatch.setattr("gpuwatch.probes.linux.processes.text", lambda path: mapped)
    assert linux.driver_loaders([7]) == loaders
    assert (linux.has_loaded_driver(7), linux.uses_cuda(7)) == (7 in loaders, loaders.get(7, False))


def test_an_environment_is_read_whole_while_a_wrapper_turns_into_its_program():
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": {"LONG": "x" * 20_000, "LAST": "1"}}
    found = []
    for delay in range(200):
        with subprocess.Popen(["/bin/sh", "-c", "echo; exec /bin/cat"], **options) as wrapper:
            wrapper.stdout.readline()
            time.sleep(delay * 3e-6)
            found.append(linux.process_context(wrapper.pid).environment)
    assert {seen.items() >= options["env"].items() for seen in found if seen is not None} == {True}


def test_an_empty_environment_is_not_an_unknown_one():
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={}, bufsize=0) as process:
        process.stdin.write(b"started\n")
        process.stdout.readline()
        assert linux.process_context(process.pid).environment == {}


def test_the_recorded_xid_line():
    fault = parse_xid((RECORDED / "kernel-log").read_text(), 0)
    assert (fault.xid, fault.bus, fault.pid, fault.program) == (31, H100_BUS, 799, "app")


def test_a_process_has_a_cpu_time_and_a_thread_or_one_that_is_gone_has_none():
    (gone := subprocess.Popen(["true"])).wait()
    with ThreadPoolExecutor() as pool:
        thread = pool.submit(threading.get_native_id).result()
        assert linux.process_name(thread)
        assert [bool(linux.cpu_time(pid)) for pid in (1, os.getpid(), thread, gone.pid)] == [True, True, False, False]


def test_device_nodes_are_looked_for_in_the_launchs_own_root(tmp_path):
    tree, context = Tree(tmp_path), Context(Rights(), {}, root=tmp_path)
    assert missing_nodes(tmp_path) == ("/dev/nvidiactl", "/dev/nvidia0", "/dev/nvidia-uvm")
    for name in ("dev/nvidiactl", "dev/nvidia5", "dev/nvidia-uvm-tools", "usr/bin/nvidia-modprobe"):
        tree.write(name, "")
    assert missing_nodes(tmp_path) == ("/dev/nvidia-uvm",)
    assert not has_node_maker(context)
    (tmp_path / "usr/bin/nvidia-modprobe").chmod(0o4755)
    assert has_node_maker(context)
