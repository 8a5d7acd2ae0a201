"""What a process and its descendants use, as Linux reports it."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path


def resident_mb(pid):
    """In that process alone."""
    return _megabytes(pid, "VmRSS")


def peak_mb(pid):
    """The most that the process alone has ever held."""
    return _megabytes(pid, "VmHWM")


def family_mb(pid):
    """Resident in a process and its descendants. A page that they share counts once for each."""
    return sum(int(stat[21]) for stat in _family(pid)) * os.sysconf("SC_PAGE_SIZE") / 1e6


def cpu_seconds(pid):
    """Used by a process and its descendants, living or not."""
    return sum(sum(map(int, stat[11:15])) for stat in _family(pid)) / os.sysconf("SC_CLK_TCK")


def _megabytes(pid, field):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * 1024 / 1e6


def _family(pid):
    """The fields of /proc/PID/stat that follow the name, for a process and each descendant."""
    stats, children = {}, defaultdict(list)
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It ended meanwhile.
            stat = (process / "stat").read_text().rpartition(")")[2].split()
            stats[int(process.name)] = stat
            children[int(stat[1])].append(int(process.name))
    family = [pid]
    for member in family:
        family.extend(children[member])
    return [stats[member] for member in family]
