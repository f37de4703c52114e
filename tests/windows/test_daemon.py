"""The real daemon and commands on Windows, beyond the incidents."""

import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path

from tests.waiting import wait_for
from tests.windows import machine, taskbar
from tests.windows.machine import HD_4000, RTX_4090, write
from tests.windows.pc import DEVENV, LOCAL, NCU
from tests.windows.programs import place

FUNCTION_NOT_FOUND, TCC = 13, 1


def test_one_daemon_runs_comes_back_after_a_crash_and_quits_from_its_menu(pc):
    pc.build(RTX_4090)
    assert pc.run(Path(sys.executable).with_name("pythonw.exe"), "-m", "gpuwatch", "start").returncode == 0
    assert "already running" in pc.gpuwatch("start").stdout
    assert taskbar.console_windows() == []
    [daemon] = pc.processes("gpuwatch.daemon")

    shutil.rmtree(LOCAL / "Temp/gpuwatch", ignore_errors=True)  # as a cleaner of Temp would
    assert pc.gpuwatch("status").returncode == 0

    daemon.kill()
    daemon.wait()
    wait_for(lambda: pc.gpuwatch("status").returncode == 0)

    taskbar.choose_last(taskbar.open_menu())
    wait_for(lambda: not pc.processes("gpuwatch.service.supervisor"))
    assert pc.gpuwatch("status").returncode == 3


def test_settings_and_resets_are_noticed_while_it_runs(pc, system_log):
    pc.build(RTX_4090)
    pc.install_ncu()
    pc.start()
    pc.wait_for("counters-restricted")
    write(machine.NVTWEAK, RmProfilingAdminOnly=0)
    wait_for(lambda: "counters-restricted" not in pc.findings())
    system_log.add("Display", 4101, time.time(), "nvlddmkm")
    pc.wait_for("gpu-reset")
    system_log.add("nvlddmkm", 13, time.time() + 11, r"\Device\Video3", "Graphics SM Warp Exception")
    assert "event 13, Graphics SM Warp Exception" in pc.wait_for("gpu-error-logged")["evidence"][0]


def test_a_daemon_with_its_lock_where_the_first_release_kept_it_makes_way(pc, programs):
    (folder := LOCAL / "Temp/gpuwatch").mkdir(parents=True, exist_ok=True)
    hold = "import os, sys; from gpuwatch.control import lock; lock.acquire(sys.argv[1]); print(os.getpid()); input()"
    old = programs.run(sys.executable, "-uc", hold, folder / "daemon.lock")
    assert pc.gpuwatch("stop").stdout == "gpuwatch has stopped.\n"
    old.process.wait(20)
    shutil.rmtree(folder)


def test_a_longer_tdr_delay_counts_only_after_a_reboot(pc):
    def rules():
        return {finding["rule"] for finding in pc.ask("check", "--", monitor)["findings"]}

    pc.build(RTX_4090)
    monitor = pc.install_vse("2025.3")
    assert rules() & {"tdr-delay-short", "tdr-pending-reboot"} == {"tdr-delay-short"}
    write(machine.GRAPHICS, TdrDelay=10)
    assert rules() >= {"tdr-delay-short", "tdr-pending-reboot"}
    machine.boot_with(TdrDelay=10)
    assert not rules() & {"tdr-delay-short", "tdr-pending-reboot"}


def test_tdr_does_not_apply_under_tcc_even_if_the_driver_predates_mcdm(pc):
    pc.build(replace(RTX_4090, display=False))
    pc.nvml.set(driver_model=TCC)
    pc.nvml.fail("DeviceGetDriverModel_v2", FUNCTION_NOT_FOUND)
    findings = pc.ask("check", "--", pc.install_vse("2025.3"))["findings"]
    assert "tdr-delay-short" not in {finding["rule"] for finding in findings}


def test_an_attach_is_seen_and_a_freeze_during_it_is_explained_after_the_reboot(pc, programs, system_log):
    pc.build(replace(HD_4000, display=True), replace(RTX_4090, display=False))
    pc.install_vse("2025.3")
    app = programs.start("app.exe", cuda=True)
    pc.start()
    wait_for(lambda: "DeviceGetUtilizationRates" in pc.nvml.calls())
    programs.start(DEVENV, attach_to=app)
    assert pc.wait_for("attach-hybrid-gpu")["severity"] == "warning"

    for process in pc.processes("gpuwatch.service.supervisor") + pc.processes("gpuwatch.daemon"):
        process.kill()
        process.wait()
    programs.end_all()
    machine.boot_with()
    system_log.add("Microsoft-Windows-Kernel-Power", 41, time.time())
    pc.start()
    assert "app.exe" in pc.wait_for("froze-last-time")["evidence"][0]


def test_a_sleeping_gpu_is_left_asleep(pc):
    pc.build(replace(HD_4000, display=True), replace(RTX_4090, display=False, asleep=True))
    pc.install_vse("2025.3")
    pc.start()
    wait_for(lambda: [gpu["asleep"] for gpu in pc.ask("status")["gpus"]] == [True])
    pc.gpuwatch("stop")
    assert pc.nvml.calls() == []


def test_without_a_tray_icon_findings_are_still_shown(pc):
    pc.build(RTX_4090)
    pc.install_ncu()
    advice = pc.check(NCU, "app.exe")["counters-restricted"]["fixes"][0][:30]
    pc.start("--no-tray")
    pc.wait_for_balloon(advice)
    pc.wait_for_balloon(RTX_4090.name)  # the welcome, which was due at the same moment


def test_the_demo_waits_for_each_balloons_turn(pc):
    shown = pc.gpuwatch("demo").stdout
    assert "Demo: empty-profile" in shown
    assert "None could be shown" not in shown


def test_the_sanitizer_needs_the_debugger_interface(pc, tmp_path):
    def rules():
        return {finding["rule"] for finding in pc.ask("check", "--", sanitizer, "app.exe")["findings"]}

    pc.build(RTX_4090)
    sanitizer = place(tmp_path / "compute-sanitizer.exe")
    assert "wsl-debugger-disabled" in rules()
    write(machine.DEBUGGER, EnableInterface=1)
    assert "wsl-debugger-disabled" not in rules()


def test_a_bad_report_in_a_watched_folder_is_found(pc, tmp_path):
    pc.build(RTX_4090)
    (tmp_path / "reports").mkdir()
    pc.start("--watch", tmp_path / "reports")
    wait_for(lambda: pc.ask("status")["folders"])
    (tmp_path / "reports/run.ncu-rep").touch()
    pc.wait_for("report-empty")
