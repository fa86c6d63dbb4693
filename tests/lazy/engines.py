"""The lazy engines behind one face, so that one test body serves them all."""

import numpy as np
import polars as pl


class Polars:
    def table(self, frame):
        return frame.lazy()

    def read(self, query):
        assert isinstance(query, pl.LazyFrame)
        return query.collect()

    def scan(self, path):
        return pl.scan_parquet(path)

    def shuffled(self, frame):
        """A query that gives its rows in a new order on each run."""
        rng = np.random.default_rng(0)
        return frame.lazy().map_batches(
            lambda rows: rows[rng.permutation(len(rows))],
            predicate_pushdown=False,
            projection_pushdown=False,
            slice_pushdown=False,
        )

    def unreadable(self, frame):
        return frame.lazy().map_batches(lambda rows: 1 / 0, projection_pushdown=False)

    def where(self, query, sql):
        return query.filter(pl.sql_expr(sql))

    def plan(self, query):
        return query.explain()


class DuckDB:
    def __init__(self, connection):
        self.connection = connection

    def table(self, frame):
        return self.connection.from_arrow(frame.to_arrow())

    def read(self, query):
        return query.pl()

    def scan(self, path):
        return self.connection.read_parquet(str(path))

    def shuffled(self, frame):
        return self.table(frame).order("random()")

    def caseless(self, frame):
        return self.table(frame).select("key COLLATE NOCASE AS key, id")

    def unreadable(self, frame):
        return self.table(frame).filter("error('it was read ' || random())::BOOLEAN")

    def where(self, query, sql):
        return query.filter(sql)

    def plan(self, query):
        return query.explain()


class Spark:
    def __init__(self, session, folder):
        self.session, self.folder = session, folder

    def table(self, frame):
        # Through a file, as Spark reads naive times from Arrow in the session's zone.
        path = self.folder.mktemp("spark") / "table.parquet"
        frame.write_parquet(path)
        return self.scan(path)

    def read(self, query):
        return pl.from_arrow(query.toArrow())

    def scan(self, path):
        return self.session.read.parquet(str(path))

    def shuffled(self, frame):
        # Unlike `rand()`, this is not seeded once for all runs.
        return (
            self.table(frame)
            .selectExpr("*", "reflect('java.lang.Math', 'random') r")
            .sort("r")
            .drop("r")
        )

    def caseless(self, frame):
        return self.table(frame).selectExpr("key COLLATE UTF8_LCASE AS key", "id")

    def unreadable(self, frame):
        return self.table(frame).filter("CAST(raise_error('it was read') AS BOOLEAN)")

    def where(self, query, sql):
        return query.filter(sql)

    def plan(self, query):
        return query._jdf.queryExecution().executedPlan().toString()


def ids(frame):
    return sorted(frame["id"].to_list())


def sides(rs, read=lambda frame: frame):
    return [(ids(read(split.analysis())), ids(read(split.assessment()))) for split in rs]
