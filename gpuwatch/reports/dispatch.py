"""Handing a file to the reader of its format."""

import os
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from gpuwatch.model.report import Condition, Format, Report
from gpuwatch.model.text import size_text
from gpuwatch.reports import detect, ncu_rep, nsys_rep, text_report, xplane
from gpuwatch.reports.bookmark import Bookmark
from gpuwatch.reports.names import format_by_name
from gpuwatch.reports.source import ReadError, ended_early, open_report, unpacked


def _read_trace(content: BinaryIO, report: Report) -> Report:
    from gpuwatch.reports import chrome_trace  # loads msgspec

    return chrome_trace.read(content, report)


_READERS = {
    Format.NCU_REP: ncu_rep.read,
    Format.NCU_REPZ: ncu_rep.read,
    Format.NSYS_REP: nsys_rep.read,
    Format.QDSTRM: nsys_rep.read,
    Format.TORCH_TRACE: _read_trace,
    Format.XLA_TRACE: _read_trace,
    Format.XPLANE: xplane.read,
}


def read_report(path: Path, nsys: Path | None = None, bookmark: Bookmark | None = None) -> Report:
    """As the package's `read_report`. With a bookmark, only what a text file has gained is read."""
    with open_report(path) as file:
        status = os.fstat(file.fileno())
        report = _read(file, Report(str(path), format_by_name(path.name), Condition.WHOLE, status.st_size), bookmark)
    if nsys and report.format is Format.NSYS_REP and report.condition is Condition.WHOLE:
        from gpuwatch.reports.nsys_export import count_kernels

        return count_kernels(report, nsys, status)
    return report


def _read(file: BinaryIO, report: Report, bookmark: Bookmark | None) -> Report:
    """`report.format` starts as what the name suggests, and stays so only where the content says nothing."""
    try:
        content = unpacked(file)
        head = content.read(detect.HEAD)
        if known := detect.format_of(head, content is not file, report.format):
            report = replace(report, format=known)
            return _READERS[known](unpacked(file), report)
        if content is not file:
            return _read_other_packed(file, head, ended_early(content) and len(head) < detect.HEAD, report)
        file.seek(0)
        return _read_other(file, head, report, bookmark)
    except ReadError as error:
        if report.format is Format.UNKNOWN:
            return replace(report, condition=Condition.FOREIGN, detail=error.detail)
        return replace(report, condition=error.condition, detail=error.detail)


def _read_other_packed(file: BinaryIO, head: bytes, cut: bool, report: Report) -> Report:
    if head and report.format in (Format.UNKNOWN, Format.LEGACY) and not detect.is_binary_format(head):
        return text_report.read_packed(unpacked(file), report)
    if report.format is Format.UNKNOWN:
        return replace(
            report, condition=Condition.FOREIGN, detail="It is compressed, and no ncu report, trace, table or log."
        )
    if cut:
        return replace(report, condition=Condition.TRUNCATED, detail="It ends inside its first compressed block.")
    if not head.strip():
        return replace(report, condition=Condition.EMPTY, detail="It unpacks to nothing.")
    return replace(report, condition=Condition.CORRUPT, detail=f"It does not unpack to any {report.format} file.")


def _read_other(file: BinaryIO, head: bytes, report: Report, bookmark: Bookmark | None) -> Report:
    if not head:
        return replace(report, condition=Condition.EMPTY, detail="It has 0 bytes.")
    if (size := detect.size_behind_lfs_pointer(head)) is not None:
        detail = f"It only points to a file of {size_text(size)} that Git LFS has not fetched."
        return replace(report, condition=Condition.LFS_POINTER, detail=detail)
    if head.startswith(detect.SQLITE_MAGIC):
        from gpuwatch.reports import database

        return database.read(file, replace(report, format=Format.UNKNOWN))
    if detect.is_archive(head):
        return replace(report, format=Format.UNKNOWN, condition=Condition.FOREIGN, detail="It is an archive.")
    if displaced := detect.displaced_header(head):
        detail = f"Stray bytes stand before its header, which starts at byte {displaced[1]:,}."
        return replace(report, format=displaced[0], condition=Condition.CORRUPT, detail=detail)
    text = text_report.read(file, report, bookmark)
    if text.condition is not Condition.FOREIGN or report.format is Format.UNKNOWN:
        return text
    misfit = detect.misfit(head, Path(report.path).name, report.format)
    return replace(report, condition=misfit[0], detail=misfit[1]) if misfit else text
