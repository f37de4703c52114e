"""Reads a Linux machine and its processes from /proc and /sys. Nothing here needs root or wakes a GPU."""

import sys

if sys.platform != "win32":
    from gpuwatch.probes.linux.exits import ExitStatus, is_in_foreground
    from gpuwatch.probes.linux.libraries import find_libraries
    from gpuwatch.probes.linux.machine import boot_id, last_shutdown_was_clean, read_machine
    from gpuwatch.probes.linux.processes import (
        cpu_time,
        driver_loaders,
        has_loaded_driver,
        has_opened_gpu,
        is_ours,
        last_pid,
        own_context,
        pids,
        process_context,
        process_name,
        tracer_of,
        uses_cuda,
    )

    __all__ = [
        "ExitStatus",
        "boot_id",
        "cpu_time",
        "driver_loaders",
        "find_libraries",
        "has_loaded_driver",
        "has_opened_gpu",
        "is_in_foreground",
        "is_ours",
        "last_pid",
        "last_shutdown_was_clean",
        "own_context",
        "pids",
        "process_context",
        "process_name",
        "read_machine",
        "tracer_of",
        "uses_cuda",
    ]
