"""Timing a job beside its peers over a sweep of sizes."""

import sys
import warnings
from collections.abc import Callable
from typing import NamedTuple

from timing import LIBRARIES, best, heading, line, ms

SIZES = (100, 1000, 10_000, 100_000, 1_000_000)


class Job(NamedTuple):
    work: str
    peer: str
    sizes: dict  # for each size, the least ratio that we accept, or None
    unit: str
    libraries: tuple
    build: Callable


JOBS = []


def sweep(work, peer, sizes=SIZES, *, unit="rows", targets=None, libraries=tuple(LIBRARIES)):
    """Register a job: a function of a frame constructor and a size.

    It returns our work and then each peer's, of which the fastest counts.
    """
    sizes = dict.fromkeys(sorted({*sizes, *(targets or ())})) | (targets or {})

    def register(build):
        JOBS.append(Job(work, peer, sizes, unit, libraries, build))
        return build

    return register


def measure(job, size):
    """Our time and the fastest peer's, for each library."""
    times = {}
    with warnings.catch_warnings(action="ignore"):
        for name in job.libraries:
            ours, *peers = best(*job.build(LIBRARIES[name], size))
            times[name] = ours, min(peers)
    return times


def ratio(ours, peer):
    times = peer / ours
    return f"{times:.{2 if times < 1 else 1 if times < 10 else 0}f}"


def main():
    """Print a row for each of the script's jobs and sizes. An argument picks jobs by name."""
    libraries = (f"{name}: ours / peer (ms)" for name in LIBRARIES)
    heading("Work", "Peer", "Size", *libraries, "Times faster", "Target")
    for job in JOBS:
        if job.build.__module__ != "__main__" or "".join(sys.argv[1:]) not in job.work:
            continue
        for size, target in job.sizes.items():
            times = measure(job, size)
            cells = (" / ".join(map(ms, times.get(name, ()))) for name in LIBRARIES)
            ratios = " and ".join(ratio(*pair) for pair in times.values())
            line(job.work, job.peer, f"{size:,} {job.unit}", *cells, ratios, target or "")
