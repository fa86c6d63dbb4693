"""Run every sweep of sizes, print the ratios as one table, and draw a few for the manual.

Usage: python benchmarks/peers.py
"""

import textwrap
from pathlib import Path

import backtests  # noqa: F401
import fitting  # noqa: F401
import inference  # noqa: F401
import serving  # noqa: F401
import splitting  # noqa: F401
import submodels  # noqa: F401
import tuning  # noqa: F401
from matplotlib.figure import Figure
from sweeps import JOBS, measure, ratio
from timing import LIBRARIES, heading, line

PICTURE = Path(__file__).parent.parent / "docs" / "sweep.png"
DRAWN = (
    "`tune_grid`, 20 `Ridge` values",
    "`LogisticRegression` in segments of 200 rows: AUC",
    "least squares in each segment",
    "10-fold with text strata, frames",
    "bootstrap frames",
    "BCa of a median",
)


def short(size):
    scale, suffix = (1e6, "M") if size >= 1e6 else (1e3, "k") if size >= 1e3 else (1, "")
    return f"{round(size / scale, 1):g}{suffix}"


def print_row(job, times):
    def ratios(library):
        pairs = (each[library] for each in times.values() if library in each)
        return ", ".join(f"**{ratio(*p)}**" if p[0] > p[1] else ratio(*p) for p in pairs)

    sizes = f"{', '.join(map(short, times))} {job.unit}"
    line(job.work, job.peer, sizes, *map(ratios, LIBRARIES))


def draw_panel(ax, job, times):
    for color, library in enumerate(LIBRARIES):
        if library in job.libraries:
            ratios = [each[library][1] / each[library][0] for each in times.values()]
            ax.loglog(list(times), ratios, f"C{color}.-", label=library)
    ax.axhspan(0.01, 1, color="0.92", label="the peer is faster")
    ax.axhline(2, color="0.5", linestyle=":", label="twice as fast")
    ax.set(xlabel=job.unit, ylim=(0.4, 20), yticks=[0.5, 1, 2, 5, 10])
    ax.yaxis.set_major_formatter("{x:g}×")  # noqa: RUF001
    ax.set_xticks(list(times)[:: 1 + len(times) // 6])
    ax.xaxis.set_major_formatter(lambda size, _: short(round(size)))
    lines = (textwrap.fill(text.replace("`", ""), 44) for text in (job.work, f"against {job.peer}"))
    ax.set_title("\n".join(lines), fontsize=9)
    ax.minorticks_off()


def main():
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    panels = dict(zip(DRAWN, figure.subplots(2, 3).ravel(), strict=True))
    heading("Work", "Peer", "Sizes", *(f"Times faster, {name}" for name in LIBRARIES))
    for job in JOBS:
        times = {size: measure(job, size) for size in job.sizes}
        print_row(job, times)
        for name in filter(job.work.startswith, DRAWN):
            draw_panel(panels[name], job, times)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(PICTURE, dpi=90, metadata={"Software": None})


if __name__ == "__main__":
    main()
