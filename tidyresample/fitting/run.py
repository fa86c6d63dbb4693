"""The one way to fit candidates on splits and score them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import count_within
from tidyresample.core.selection import Selection
from tidyresample.fitting.checkpoints import Checkpoint
from tidyresample.fitting.jobs import Fit, Job, fit_candidate, sample_of
from tidyresample.fitting.log import FIT, Label, Log
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.responses import is_unpredicted
from tidyresample.fitting.outcomes import Outcomes, Status
from tidyresample.fitting.results import Results
from tidyresample.fitting.scoring import is_batched, is_called
from tidyresample.running.notes import Note
from tidyresample.running.runner import Runner

_JOBS_A_WORKER = 2  # at least, so that none stands idle for long


def run(
    results: Results,
    splits: Selection,
    runner: Runner,
    checkpoint: Checkpoint | None = None,
    entered: Sequence[Sequence[Label]] | None = None,
) -> tuple[Results, list[Note]]:
    """The results with an outcome for each of the splits, and what was noted.

    If `entered` lists the candidates to fit in each split, the others are dropped there.
    """
    splits = replace(splits, results={})
    results = replace(results, splits=splits)
    log = Log(records=runner.on_error == "record")
    outcomes = {label: _start(results, label, runner, log) for label in results.candidates}
    if entered:
        for label, started in outcomes.items():
            started.status[[label not in labels for labels in entered]] = Status.DROPPED

    jobs = list(_jobs(results, splits, outcomes, runner.workers))
    fits: dict[tuple[int, Label], Fit] = {}
    if jobs:
        work = partial(_do_job, results, log.records, checkpoint)
        for job, done in zip(jobs, runner.batches(work, jobs, FIT, "split"), strict=True):
            fits.update(((job.split.number, label), fit) for label, fit in done.items())
    results = replace(results, outcomes=_with_fits(outcomes, results, fits, log))

    for caution in dict.fromkeys(log.cautions):
        checks.warn(caution)
    if not results.is_final:
        score_together(results)
        log.notes += _notes_of_unpredicted_rows(results)
        log.notes += _notes_of_empty_splits(results)
    return results, log.notes


def score_together(results: Results) -> None:
    """Fill in the scores that take all splits at once, as "rsq" compares a split with the rest."""
    for label in results.outcomes:
        results.scoring(label).fill(is_batched)


def rescored(
    results: Results, splits: Selection, metrics: Mapping[Label, Sequence[Metric]], argument: str
) -> Results:
    """The stored predictions, scored by other metrics. An error names the `argument` that asked."""
    candidates = {}
    outcomes = {}
    for label, candidate in results.candidates.items():
        classes = candidate.learner.classes
        checked = results.task.checked(
            metrics[label], classes, results.scored_together, splits.layout
        )
        for metric in checked:
            metric.require_no_model(argument)
            _require_kept(results, label, metric)
        candidates[label] = candidate._replace(metrics=checked)
        outcomes[label] = results.outcomes[label].unscored(len(checked))
    results = replace(results, candidates=candidates, outcomes=outcomes)
    for label in outcomes:
        results.scoring(label).fill(lambda metric: True)
    return results


def _require_kept(results: Results, label: Label, metric: Metric) -> None:
    kept = results.outcomes[label].responses
    if kept and not (kept.keys() & metric.methods or results.has_default_metrics):
        name = label or results.candidates[label].learner.name
        raise ValueError(
            f"{metric.name!r} needs `{'` or `'.join(metric.methods)}`, which was not kept "
            f"for {name}. Fit again with it among the `metrics`."
        )


def _start(results: Results, label: Label, runner: Runner, log: Log) -> Outcomes:
    """A candidate's outcomes, which are all waiting unless it fits many splits at once."""
    learner, metrics, _ = results.candidates[label]
    assert results.splits is not None
    batched = learner.fit_splits(results.task, results.splits, runner, results.keep_models)
    if batched is None:
        return Outcomes.blank(len(results.splits), len(metrics))
    outcomes = batched.unscored(len(metrics))
    replace(results, outcomes={label: outcomes}).scoring(label, log).fill(is_called)
    return outcomes


def _jobs(
    results: Results, splits: Selection, outcomes: Mapping[Label, Outcomes], workers: int
) -> Iterator[Job]:
    """A split goes to a worker once for all its candidates, unless that leaves workers idle."""
    sharing = {label: each.learner.leaf.sharing for label, each in results.candidates.items()}
    labels = sorted(outcomes, key=lambda label: sharing[label].turn)
    is_waiting = np.array([outcomes[label].status == Status.WAITING for label in labels])
    places = np.flatnonzero(is_waiting.any(axis=0)).tolist()
    for place in places:
        waiting = [labels[i] for i in np.flatnonzero(is_waiting[:, place]).tolist()]
        # The submodels of one fit stay in one job.
        by_family = groupby(waiting, lambda label: sharing[label].family or (label,))
        families = [list(members) for _, members in by_family]
        n_jobs = math.ceil(_JOBS_A_WORKER * workers / len(places)) if workers > 1 else 1
        length = math.ceil(len(families) / n_jobs)
        for start in range(0, len(families), length):
            yield Job(splits.split(place), list(chain(*families[start : start + length])))


def _do_job(
    results: Results, records: bool, checkpoint: Checkpoint | None, job: Job
) -> dict[Label, Fit]:
    sample = sample_of(results, job.split)
    fits = {}
    for label in job.labels:
        fit = checkpoint.read(label, sample) if checkpoint else None
        if fit is None:
            fit = fit_candidate(results, label, sample, records)
            if checkpoint and fit.outcomes.done[0]:
                checkpoint.write(label, sample, fit)
        fits[label] = fit
    return fits


def _with_fits(
    outcomes: Mapping[Label, Outcomes],
    results: Results,
    fits: Mapping[tuple[int, Label], Fit],
    log: Log,
) -> dict[Label, Outcomes]:
    """The outcomes, with the fits in place of those that were waiting. Their logs join `log`."""
    for number in dict.fromkeys(number for number, _ in fits):
        for label in outcomes:
            if (number, label) in fits:
                log.extend(fits[number, label].log)
    updated = dict(outcomes)
    for label, started in outcomes.items():
        places = np.flatnonzero(started.status == Status.WAITING)
        if len(places):
            new = [fits[number, label].outcomes for number in results.numbers[places].tolist()]
            updated[label] = started.updated(places, Outcomes.chained(new))
    return updated


def _notes_of_unpredicted_rows(results: Results) -> Iterator[Note]:
    for label, outcomes in results.outcomes.items():
        reason = results.candidates[label].learner.abstains
        if not (reason and outcomes.responses):
            continue
        counts = count_within(is_unpredicted(outcomes.responses), outcomes.held.offsets)
        numbers = results.numbers
        sizes = outcomes.held.sizes
        for place in np.flatnonzero(counts):
            rows = f"{counts[place]:,} of {checks.counted(sizes[place], 'assessment row')}"
            message = f"No prediction for {rows}, which the scores leave out. {reason}"
            yield _warning(int(numbers[place]), label, message)


def _notes_of_empty_splits(results: Results) -> Iterator[Note]:
    is_empty = np.all([each.status == Status.EMPTY for each in results.outcomes.values()], axis=0)
    for number in results.numbers[is_empty].tolist():
        yield _warning(number, None, "Nothing to assess, so it was skipped.")


def _warning(number: int, label: Label, message: str) -> Note:
    return Note(number, label or FIT, "warning", "ResampleWarning", message)
