"""Whether work will fit in memory. Asked beforehand, because Linux ends a process that takes too much."""

import math
import re
from contextlib import suppress
from pathlib import Path

from lidhm.core.errors import FileError


def available_bytes() -> float:
    """What this process can still take: the least that the machine, its container and `ulimit -v` leave.

    Infinite on systems other than Linux.
    """
    spare = [math.inf]
    with suppress(OSError, KeyError):
        machine, process = _sizes("/proc/meminfo"), _sizes("/proc/self/status")
        spare.append(machine["MemAvailable"] + machine["SwapFree"])
        if limit := re.search(r"Max address space +(\d+)", Path("/proc/self/limits").read_text()):
            spare.append(int(limit[1]) - process["VmSize"])
        if (quota := Path("/sys/fs/cgroup/memory.max").read_text().strip()).isdigit():
            spare.append(int(quota) - process["VmRSS"])
    return max(0, min(spare))


def require(needed_bytes: float, what: str, remedy: str) -> None:
    """Refuse `what`, such as "Reading a.png", if it cannot fit."""
    if needed_bytes > (spare := available_bytes()):
        raise FileError(
            f"{what} needs about {needed_bytes / 1e6:,.0f} MB of memory, and {spare / 1e6:,.0f} MB is free. "
            + remedy
        )


def ran_out(error: BaseException) -> bool:
    """Whether this is a failed allocation. OpenCV and new threads report one in words of their own."""
    return isinstance(error, MemoryError) or bool(
        re.search(r"Insufficient memory|bad_alloc|can't start new thread", str(error))
    )


def _sizes(table: str) -> dict[str, int]:
    text = Path(table).read_text(errors="replace")
    return {name: 1024 * int(size) for name, size in re.findall(r"(\w+):\s+(\d+) kB", text)}
