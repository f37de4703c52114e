"""A GPU server on loopback: a sandbox behind a real sshd, with keys and settings of its own."""

import os
import pwd
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from tests.programs import missing, need
from tests.sandbox import GPUWATCH, Sandbox
from tests.waiting import wait_for

HOST = "gpu-box"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server(Sandbox):
    """Has a healthy GPU, an ncu, and gpuwatch in ~/.local/bin, which is not on its PATH."""

    def __init__(self, folder):
        self._program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin") or missing("sshd is not installed")
        super().__init__(folder)
        self.add_gpu()
        self.add_tool("ncu")
        self.installed = self.home / ".local/bin/gpuwatch"
        self.installed.parent.mkdir(parents=True)
        self.installed.symlink_to(GPUWATCH)
        self.keys = Path(folder)
        for name in ("host", "user"):
            subprocess.run([need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", self.keys / name], check=True)
        shutil.copy(self.keys / "user.pub", self.keys / "authorized_keys")
        (self.keys / "banner").write_text("Authorised use only.\n")
        self.port = free_port()
        (self.keys / "known_hosts").write_text(f"[127.0.0.1]:{self.port} {(self.keys / 'host.pub').read_text()}")
        if os.geteuid() == 0:  # root's sshd needs this folder, which only the sandbox gets
            assert self.run("sh", "-c", "mount -t tmpfs none /run && mkdir /run/sshd").returncode == 0

    def start_sshd(self):
        variables = " ".join(f'"{name}={value}"' for name, value in self.environment.items())
        (self.keys / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {self.keys}/host\nPidFile none\nBanner {self.keys}/banner\n"
            f"AuthorizedKeysFile {self.keys}/authorized_keys\nStrictModes no\nPermitUserRC no\nUsePAM no\n"
            f"PasswordAuthentication no\nKbdInteractiveAuthentication no\nSetEnv {variables}\n"
        )
        log = self.keys / "sshd.log"
        with log.open("w") as output:
            self._sshd = self.spawn(self._program, "-D", "-e", "-f", self.keys / "sshd_config", stderr=output)
        wait_for(lambda: "listening" in log.read_text() or self._sshd.poll() is not None)
        assert self._sshd.poll() is None, log.read_text()

    def stop_sshd(self):
        """Its sessions too, but not what they have started."""
        for process in psutil.Process(self._sshd.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if process.name().startswith("sshd"):
                    process.kill()
        self._sshd.wait()

    def admit(self, client, settings=""):
        """ssh finds ~/.ssh through the passwd entry, so the client gets a wrapper that names other settings."""
        (self.keys / "ssh_config").write_text(
            f"Host {HOST}\nHostName 127.0.0.1\nPort {self.port}\nUser {pwd.getpwuid(os.geteuid()).pw_name}\n"
            f"IdentityFile {self.keys}/user\nIdentitiesOnly yes\nUserKnownHostsFile {self.keys}/known_hosts\n"
            f"GlobalKnownHostsFile none\n{settings}\n"
        )
        (client.bin / "ssh").write_text(f'#!/bin/sh\nexec {need("ssh")} -F {self.keys}/ssh_config "$@"\n')
        (client.bin / "ssh").chmod(0o755)

    def doomed_run(self):
        """Returns once the daemon here has recorded the blocker."""
        before = len(self.history("gpu-hidden"))
        self.run("ncu", "./app", env={"CUDA_VISIBLE_DEVICES": "-1"})
        wait_for(lambda: len(self.history("gpu-hidden")) > before)
