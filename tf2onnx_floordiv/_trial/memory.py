"""Reads the use of memory from Linux. Other systems get no limit on it."""

import math
import mmap
from pathlib import Path


def held_by(pid: int) -> int:
    """The bytes that a process holds, apart from mapped files."""
    try:
        _, resident, shared, *_ = Path(f"/proc/{pid}/statm").read_text().split()
    except OSError:
        return 0
    return (int(resident) - int(shared)) * mmap.PAGESIZE


def available() -> float:
    try:
        return int(Path("/proc/meminfo").read_text().partition("MemAvailable:")[2].split()[0]) * 1024
    except (OSError, IndexError):
        return math.inf
