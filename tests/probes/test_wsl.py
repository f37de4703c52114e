"""The script that asks the host runs in a real PowerShell here, with stand-ins for the cmdlets that read Windows."""

import json
import os
import shlex
import shutil

import pytest

from gpuwatch.model.machine import Adapter, Graphics, Machine, System, Vendor, WindowsSettings
from gpuwatch.probes import wsl
from gpuwatch.probes.windows_settings import nvidia_version
from tests.programs import need

GUEST = Machine(system=System.WSL, distro="ubuntu debian")
CONTROL = r"SYSTEM\CurrentControlSet\Control"
NVTWEAK = r"SYSTEM\CurrentControlSet\Services\nvlddmkm\Global\NVTweak"
GEFORCE = r"PCI\VEN_10DE&DEV_2520&SUBSYS_00000000&REV_A1\4&1"
IRIS = r"PCI\VEN_8086&DEV_9A49&SUBSYS_00000000&REV_01\3&2"

CMDLETS = r"""
$windows = Get-Content -Raw $env:STAND_IN_HOST | ConvertFrom-Json -AsHashtable
function Get-CimInstance($Class) {
    if ($Class -ne 'Win32_VideoController' -or $null -eq $windows.controllers) { throw 'Invalid class' }
    $windows.controllers | ForEach-Object { [pscustomobject]$_ }
}
function Get-ItemProperty($LiteralPath) {
    $key = $windows.registry[$LiteralPath.Substring('HKLM:\'.Length)]
    if ($null -eq $key) { Write-Error 'Der Pfad wurde nicht gefunden' -Category ObjectNotFound -ErrorAction Stop }
    if ($key -eq 'denied') { Write-Error 'Zugriff verweigert' -Category PermissionDenied -ErrorAction Stop }
    foreach ($name in @($key.Keys)) { if ($key[$name] -is [long]) { $key[$name] = [int]$key[$name] } }
    $key
}
$ExecutionContext.SessionState.LanguageMode = 'ConstrainedLanguage'
"""


class Windows:
    """A laptop's C: drive, mounted as WSL mounts it and not on PATH."""

    def __init__(self, root):
        self.root = root
        self.powershell = root / "win/c" / wsl.POWERSHELL
        self.powershell.parent.mkdir(parents=True)
        (root / "proc").mkdir()
        (root / "proc/mounts").write_text(
            "drivers /usr/lib/wsl/drivers 9p ro,aname=drivers;fmask=222 0 0\n"
            "D:\\134 /win/d 9p rw,aname=drvfs;path=D:\\;uid=1000 0 0\n"
            "C:\\134 /win/c 9p rw,aname=drvfs;path=C:\\;uid=1000 0 0\n"
        )
        self.controllers = [
            {"PNPDeviceID": GEFORCE, "Name": "NVIDIA GeForce RTX 3060", "DriverVersion": "31.0.15.2756"},
            {"PNPDeviceID": IRIS, "Name": "Intel® Iris", "CurrentHorizontalResolution": 1920},
            {"PNPDeviceID": r"SWD\REMOTEDISPLAYENUM\1", "Name": "Microsoft Remote Display Adapter"},
        ]
        self.registry = {
            r"SOFTWARE\Microsoft\Windows NT\CurrentVersion": {"CurrentBuildNumber": "22631"},
            rf"SYSTEM\CurrentControlSet\Enum\{GEFORCE}": {"Service": "nvlddmkm", "Driver": r"{display}\0001"},
            rf"SYSTEM\CurrentControlSet\Enum\{IRIS}": {"Service": "igfxn", "Driver": r"{display}\0000"},
            rf"{CONTROL}\GraphicsDrivers": {"TdrDelay": 10, "TdrLevel": "0", "HwSchMode": 1},
        }

    def answer_with(self, script):
        self.powershell.write_bytes(script)
        self.powershell.chmod(0o755)
        return wsl.read_host(GUEST, self.root)

    def read(self):
        (self.root / "host.json").write_text(json.dumps({"controllers": self.controllers, "registry": self.registry}))
        variables = {"STAND_IN_HOST": self.root / "host.json", "HOME": self.root, "POWERSHELL_TELEMETRY_OPTOUT": 1}
        command = shlex.join(["env", *(f"{name}={value}" for name, value in variables.items()), need("pwsh")])
        return self.answer_with(f'#!/bin/sh\nexec {command} "$1" "$2" "$3" {shlex.quote(CMDLETS)}"$4"'.encode())


@pytest.fixture
def windows(tmp_path, monkeypatch):
    folders = (folder for folder in os.get_exec_path() if not shutil.which("powershell.exe", path=folder))
    monkeypatch.setenv("PATH", os.pathsep.join(folders))  # in case the tests themselves run under WSL
    monkeypatch.setattr(wsl, "DEADLINE", 60)
    return Windows(tmp_path)


def test_the_hosts_adapters_driver_and_settings_are_added(windows):
    assert windows.read() == Machine(
        system=System.WSL,
        distro="ubuntu debian",
        adapters=(
            Adapter(Vendor.NVIDIA, "NVIDIA GeForce RTX 3060", drives_display=False),
            Adapter(Vendor.INTEL, "Intel? Iris", drives_display=True),
        ),
        driver_loaded=True,
        driver_version="527.56",
        counters_restricted=True,
        windows=WindowsSettings(22631, Graphics(tdr_delay=10, hardware_scheduling=False), None, False),
    )


def test_a_host_with_one_adapter_has_opened_its_counters_and_debugger(windows):
    del windows.controllers[1:]
    windows.registry[rf"{CONTROL}\Class\{{display}}\0001"] = {"RmProfilingAdminOnly": 0}
    windows.registry[r"SOFTWARE\NVIDIA Corporation\GPUDebugger"] = {"EnableInterface": 1}
    machine = windows.read()
    assert (len(machine.adapters), machine.counters_restricted, machine.windows.debugger_interface) == (1, False, True)


def test_a_key_that_may_not_be_read_is_unknown_rather_than_default(windows):
    windows.registry[NVTWEAK] = windows.registry[rf"{CONTROL}\GraphicsDrivers"] = "denied"
    machine = windows.read()
    assert (machine.driver_version, machine.counters_restricted, machine.windows.configured) == ("527.56", None, None)


def test_settings_are_read_even_when_the_adapters_cannot_be_listed(windows):
    windows.controllers = None
    machine = windows.read()
    assert (machine.adapters, machine.driver_loaded, machine.windows.configured.tdr_delay) == (None, None, 10)


@pytest.mark.parametrize(
    "powershell",
    [b"\0no loader takes this", b"#!/bin/sh\nexit 1", b"#!/bin/sh\nprintf '\\377Fehler'", b"#!/bin/sh\necho []"],
    ids=["interop-off", "refused", "not-json", "other-json"],
)
def test_a_host_that_gives_no_answer_leaves_its_facts_unknown(windows, powershell):
    assert windows.answer_with(powershell) == GUEST


def test_a_host_that_hangs_is_given_up_on(windows, monkeypatch):
    monkeypatch.setattr(wsl, "DEADLINE", 0.1)
    assert windows.answer_with(b"#!/bin/sh\nexec sleep 600") == GUEST


def test_without_powershell_the_host_is_unknown(windows):
    assert wsl.read_host(GUEST, windows.root) == GUEST


def test_the_script_survives_the_windows_command_line():
    assert '"' not in wsl.SCRIPT and wsl.SCRIPT.isascii()


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("proc/sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2", True),
        ("proc/sys/kernel/osrelease", "6.8.0-45-generic", False),
        ("dev/dxg", "", True),
        ("dev/null", "", False),
    ],
)
def test_wsl_is_known_by_its_kernel_or_its_gpu_device(tmp_path, file, text, expected):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(text)
    assert wsl.is_wsl(tmp_path) is expected


@pytest.mark.parametrize(
    ("windows_form", "nvidias"),
    [("10.18.13.6881", "368.81"), ("9.18.13.623", "306.23"), ("32.0.16.1001", "610.01"), ("unknown", None)],
)
def test_driver_versions_are_given_in_nvidias_form(windows_form, nvidias):
    assert nvidia_version(windows_form) == nvidias
