"""Running a statistic on many replicates and segments at once, with no frame for each.

A `Statistic` reads its columns once, and makes an `Estimator` for the stack of segments in each
`Job`. `batches` hands every estimator the same draws.
"""
