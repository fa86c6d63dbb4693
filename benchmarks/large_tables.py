"""Splits of Parquet files on polars, DuckDB and Spark: time, and the memory of the whole process.

Usage: python benchmarks/large_tables.py [millions of rows, 40 by default]

It needs Linux, the `bench`, `duckdb` and `spark` extras, Java, 140 MB of temporary files for each
million rows, and 250 MB of memory for each million for the peer that collects them.
"""

import os
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from pathlib import Path
from threading import Thread

import numpy as np
import polars as pl
from sweeps import ratio
from timing import floats, heading, line

import tidyresample as tr

FILE_ROWS, SPARK_FILES = 1_000_000, 5
MOST_RUNS, SECONDS_A_JOB = 6, 10  # the first run is a warm-up, and is not counted in the seconds
CAP_MEGABYTES = 750


def write_files(folder, count):
    rng, columns = np.random.default_rng(1), floats(FILE_ROWS)
    for i in range(count):
        keys = {"id": np.arange(FILE_ROWS) + i * FILE_ROWS, "y": rng.integers(0, 5, FILE_ROWS)}
        pl.DataFrame(keys | columns).write_parquet(folder / f"{i:04}.parquet", compression="snappy")
    return sorted(map(str, folder.iterdir()))


# Each engine opens the files, and gives a function that counts a query's rows and sums columns.


def on_polars(files):
    def totals(query, *names):
        return query.select(pl.len(), pl.col(*names).sum()).collect(engine="streaming").row(0)

    return pl.scan_parquet(files), totals


def on_duckdb(files):
    import duckdb

    def totals(query, *names):
        return query.aggregate(", ".join(["count(*)", *(f"sum({n})" for n in names)])).fetchall()[0]

    return duckdb.connect().read_parquet(files), totals


def on_spark(files):
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession, functions

    def totals(query, *names):
        return query.agg(functions.count("*"), *map(functions.sum, names)).first()

    settings = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    session = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    return session.read.parquet(*files), totals


# The jobs. Those that split return the count of training rows.


def hashed(data, totals):
    return totals(tr.hash_initial_split(data, "id").training(), "x0")[0]


def polars_hash(data, totals):
    return totals(data.filter(pl.col("id").hash(1) % 4 < 3), "x0")[0]


def duckdb_hash(data, totals):
    return totals(data.filter("hash(id) % 4 < 3"), "x0")[0]


def random_split(data, totals):
    return totals(data.randomSplit([0.75, 0.25], seed=1)[0], "x0")[0]


def exact(data, totals):
    return totals(tr.initial_split(data, strata="y", row_id="id", seed=1).training(), "x0")[0]


def collect_and_split(data, totals):
    from sklearn.model_selection import train_test_split

    frame = data.collect()
    training, _ = train_test_split(frame, stratify=frame["y"], random_state=1)
    return totals(training.lazy(), "x0")[0]


def interval(data, totals):
    tr.int_bca(tr.hash_bootstraps(data, "id", 2000), tr.stats.mean("x0"))


def both_sides(data, totals):
    names = [f"x{i}" for i in range(8)]
    return sum(totals(side, *names)[0] for side in tr.hash_initial_split(data, "id"))


def collect(data, totals):
    return len(data.collect())


def peak_megabytes():
    """The most resident memory of this process, plus that of its children, such as Spark's JVM."""
    children = " ".join(each.read_text() for each in Path("/proc/self").glob("task/*/children"))
    status = "".join(
        Path("/proc", pid, "status").read_text() for pid in ["self", *children.split()]
    )
    return sum(map(int, re.findall(r"VmHWM:\s+(\d+)", status))) * 1024 / 1e6


def exit_at_the_cap():
    """As a container would. `setrlimit` caps address space, which allocators reserve freely."""
    while peak_megabytes() <= CAP_MEGABYTES:
        time.sleep(0.01)
    os._exit(1)


def measure(engine, job, files, runs, capped):
    if capped:
        Thread(target=exit_at_the_cap, daemon=True).start()
    opened, times = engine(files), []
    while len(times) < runs and sum(times[1:]) < SECONDS_A_JOB:
        start = time.perf_counter()
        rows = job(*opened)
        times.append(time.perf_counter() - start)
    return min(times), peak_megabytes(), rows


def alone(engine, job, files, runs=MOST_RUNS, capped=False):
    """The job's best time, its peak memory and its result, from a new process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure, engine, job, files, runs, capped).result()


def compare(work, peer_name, target, engine, ours, peer, files):
    n, both = len(files) * FILE_ROWS, [alone(engine, job, files) for job in (ours, peer)]
    times, peaks, sizes = zip(*both, strict=True)
    assert np.allclose(sizes, 0.75 * n, rtol=0.01), "The two jobs differ."
    cells = "{:.2f} / {:.2f}".format(*times), "{:,.0f} / {:,.0f}".format(*peaks)
    line(work, peer_name, f"{n:,}", *cells, ratio(*times), target)


def under_a_cap(files):
    size = sum(map(os.path.getsize, files)) / 1e6
    heading(f"{size:,.0f} MB of files, with memory capped at {CAP_MEGABYTES} MB", "Seconds", "MB")
    for name, engine in {"polars": on_polars, "DuckDB": on_duckdb}.items():
        seconds, peak, rows = alone(engine, both_sides, files, 1, capped=True)
        assert rows == len(files) * FILE_ROWS, "Rows were lost."
        assert peak <= CAP_MEGABYTES
        line(f"both sides of a hashed split, 8 columns summed, {name}", f"{seconds:.1f}", int(peak))
    try:
        seconds, peak, _ = alone(on_polars, collect, files, 1, capped=True)
        line("`collect`", f"{seconds:.1f}", int(peak))
    except BrokenProcessPool:
        line("`collect`", "stopped at the cap", "")


def beside_peers(files):
    columns = ("Seconds: ours / peer", "Peak MB: ours / peer", "Times faster", "Target")
    heading("Work, then a sum", "Peer", "Rows", *columns)
    own, target = "a filter on its own `hash`", "0.4, under 500 MB"
    compare("hashed split, polars", own, target, on_polars, hashed, polars_hash, files)
    compare("hashed split, DuckDB", own, target, on_duckdb, hashed, duckdb_hash, files)
    few = files[:SPARK_FILES]
    compare("hashed split, Spark", "`randomSplit`", 1, on_spark, hashed, random_split, few)
    peer, target = "`collect`, `train_test_split`", "3, in a third of the memory"
    compare("stratified split, polars", peer, target, on_polars, exact, collect_and_split, files)


def intervals(files):
    heading("BCa interval for a mean, 2,000 hashed replicates", "Seconds", "MB")
    for name, engine in {"polars": on_polars, "DuckDB": on_duckdb}.items():
        seconds, peak, _ = alone(engine, interval, files, 2)
        line(name, f"{seconds:.1f}", int(peak))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        millions = int(sys.argv[1]) if sys.argv[1:] else 40
        files = write_files(Path(folder), 2 * millions)
        beside_peers(files[:millions])
        intervals(files[:millions])
        under_a_cap(files)
