"""Keeping each finished fit in a file, so that an interrupted run can carry on.

A file's name is a digest of what the fit depends on, so a stale one is not looked for. No digest
can see a file, the environment or an installed package, so a run also redoes one stored fit of each
candidate. A file starts with a checksum of its name and the rest, so a damaged one is not opened.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Mask
from tidyresample.core.selection import Selection
from tidyresample.fitting.digests import Digester, Unknowable, digest
from tidyresample.fitting.jobs import Fit, fit_candidate, sample_of
from tidyresample.fitting.learners.training import Sample
from tidyresample.fitting.log import Label
from tidyresample.fitting.outcomes import Outcomes
from tidyresample.fitting.results import Results
from tidyresample.frames.adapter import FrameAdapter

_CHECKSUM_BYTES = 32
_ROUNDING = 1e-6  # another count of threads may change a number by this share of its size
_TIMES_THE_NOISE = 4  # a stored fit may be this much further from a redone one than another is


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    keys: Mapping[Label, str]  # of each candidate, with the data and the settings
    scored_together: Mask  # for each segment

    @classmethod
    def open(cls, folder: Any, results: Results, splits: Selection, on_error: str) -> "Checkpoint":
        """The folder, from which the fits of any candidate that has changed are deleted."""
        if not isinstance(folder, str | os.PathLike):
            raise TypeError(
                f"`checkpoint` must be the path of a folder, not {checks.shown(folder)}."
            )
        keys = _candidate_keys(results, splits, on_error)
        Path(folder).mkdir(parents=True, exist_ok=True)
        checkpoint = cls(Path(folder).resolve(), keys, results.scored_together)
        checkpoint._discard_changed(results, splits)
        return checkpoint

    def read(self, label: Label, sample: Sample) -> Fit | None:
        """The stored fit, or None if there is no sound file."""
        path = self._path(label, sample)
        stored = path.read_bytes() if path.exists() else b""
        content = stored[_CHECKSUM_BYTES:]
        if stored[:_CHECKSUM_BYTES] != _checksum(path, content):
            return None
        fit: Fit = pickle.loads(content)
        assert sample.training is not None
        number = sample.training.analysis.split.number  # it may have had another, in a longer table
        fit.log.notes = [note._replace(number=number) for note in fit.log.notes]
        return fit

    def write(self, label: Label, sample: Sample, fit: Fit) -> None:
        import cloudpickle  # which can pickle a model that holds a lambda

        path = self._path(label, sample)
        content = cloudpickle.dumps(fit)
        unfinished = path.with_suffix(f".{uuid4().hex}")
        unfinished.write_bytes(_checksum(path, content) + content)
        unfinished.replace(path)

    def _path(self, label: Label, sample: Sample) -> Path:
        assert sample.training is not None
        analysis = sample.training.analysis

        def split_key() -> str:
            rows = analysis.rows, sample.rows, analysis.originals
            is_scored_together = bool(self.scored_together[analysis.split.segment])
            return digest((rows, analysis.split.seed, analysis.skipped_times, is_scored_together))

        return self.folder / f"{self.keys[label][:32]}-{sample.once('key', split_key)[:32]}.fit"

    def _discard_changed(self, results: Results, splits: Selection) -> None:
        """Redo the first stored fit of each candidate, and delete all its fits if that differs."""
        files: dict[str, list[Path]] = {}
        for path in self.folder.glob("*-*.fit"):
            files.setdefault(path.name.partition("-")[0], []).append(path)
        unchecked = [label for label, key in self.keys.items() if key[:32] in files]
        unchecked.sort(key=lambda label: results.candidates[label].learner.leaf.sharing.turn)
        for split in splits:
            if not unchecked:
                return
            # A second redo shares nothing with the first, or an unseeded step would agree with it.
            sample = sample_of(results, split)
            second_sample = sample_of(results, split)
            for label in list(unchecked):
                if (stored := self.read(label, sample)) is None:
                    continue
                unchecked.remove(label)
                if _has_changed(results, label, stored, sample, second_sample):
                    for path in files[self.keys[label][:32]]:
                        path.unlink(missing_ok=True)


def _has_changed(
    results: Results, label: Label, stored: Fit, sample: Sample, second_sample: Sample
) -> bool:
    """Whether a fit now differs from the stored one by more than it differs from itself."""
    redone = fit_candidate(results, label, sample, records=True).outcomes
    change = _distances(stored.outcomes, redone)
    if (change <= _ROUNDING).all():
        return False
    again = fit_candidate(results, label, second_sample, records=True).outcomes
    noise = _distances(redone, again).max()
    return not np.isfinite(change).all() or change.max() > _TIMES_THE_NOISE * noise


def _distances(old: Outcomes, new: Outcomes) -> Array:
    """For the scores and for each output, how far apart two fits are. Infinity if it is missing."""
    if not new.done[0] or old.responses.keys() != new.responses.keys():
        return np.array([np.inf])
    pairs = [(old.responses[output], new.responses[output]) for output in old.responses]
    return np.array([_distance(*pair) for pair in [(old.scores, new.scores), *pairs]])


def _distance(old: Array, new: Array) -> float:
    """The mean difference as a share of the mean size, or for labels the share that differ."""
    are_equal = (old == new) | ((old != old) & (new != new))
    if are_equal.all():
        return 0.0
    if "f" not in (old.dtype.kind, new.dtype.kind) or object in (old.dtype, new.dtype):
        return float(1 - are_equal.mean())
    differences = abs(old[~are_equal] - new[~are_equal])
    if not np.isfinite(differences).all():
        return np.inf
    sizes = abs(old) + abs(new)
    return float(differences.sum() / sizes[np.isfinite(sizes)].sum())


def _candidate_keys(results: Results, splits: Selection, on_error: str) -> dict[Label, str]:
    import sklearn

    task = results.task
    layout = splits.layout
    keys = layout.keys
    design_columns = keys.strata + keys.group + keys.index + keys.label_end + keys.clusters
    outcome = task.truth, task.targets, task.weights
    design = keys, layout.design, layout.scheme.dependence, layout.seed, splits.nesting
    settings = results.keep_models, results.has_default_metrics, on_error, sklearn.get_config()
    # The files are pickles of these packages' classes.
    versions = sys.modules["tidyresample"].__version__, sklearn.__version__
    digester = Digester()
    in_common = ""
    candidate_keys = {}
    for label, (learner, metrics, _) in results.candidates.items():
        names = (*learner.columns(task), *learner.fit_weights, *design_columns)
        try:
            in_common = in_common or digester((outcome, design, settings, versions))
            columns = [task.once(("digest", n), partial(_column, task.source, n)) for n in names]
            candidate_keys[label] = digester((in_common, label, learner, metrics, names, columns))
        except Unknowable as error:
            raise TypeError(
                f"`checkpoint` cannot tell whether {label or learner.name!r} has changed since "
                f"an earlier run: {error}. Leave `checkpoint` out, or remove that part."
            ) from None
    return candidate_keys


def _column(source: FrameAdapter, name: Hashable) -> str:
    """A digest of a column's type, values and row labels."""
    values: Any
    if name in source.places and source.is_matrix([name]):
        values = source.array(name)
    else:
        values = source.values(name, np.arange(source.n))
        if set(map(type, values)) <= {str, int, float, bool, type(None)}:
            values = ascii(values)  # much faster than a digest of each
    kind = source.library, str(source.series(name).dtype), source.categories(name)
    return digest((kind, values, source.index_hash()))


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()
