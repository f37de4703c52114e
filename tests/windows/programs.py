"""Real Windows processes that carry the names of tools."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

SYSTEM32 = Path(os.environ["SYSTEMROOT"], "System32")
STAND_IN = SYSTEM32 / "stand-in.exe"
UNELEVATED = SYSTEM32 / "unelevated.exe"


def place(path):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(STAND_IN, path)
    return path


@dataclass
class Program:
    pid: int
    process: subprocess.Popen

    def end(self):
        if self.process.returncode is None:
            self.process.communicate(timeout=20)


class Programs:
    def __init__(self, folder):
        self.folder = folder
        self.started = []

    def start(self, name, *arguments, elevated=False, cuda=False, attach_to=None, **environment):
        """Returns once the program runs, has loaded CUDA and is attached."""
        command = [place(self.folder / name), *arguments]
        if cuda:
            environment["STAND_IN_LOAD"] = "nvcuda.dll"
        if attach_to:
            environment["STAND_IN_ATTACH"] = str(attach_to.pid)
        process = subprocess.Popen(
            command if elevated else [UNELEVATED, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=self.folder,
            env=os.environ | environment,
            creationflags=subprocess.CREATE_NO_WINDOW,
        )
        self.started.append(Program(int(process.stdout.readline()), process))
        return self.started[-1]

    def end_all(self):
        for program in reversed(self.started):
            program.end()
