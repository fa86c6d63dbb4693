"""One term's interval in one segment, and what can be wrong with it."""

from dataclasses import dataclass

import numpy as np

from tidyresample import checks
from tidyresample.inference import limits
from tidyresample.inference.findings import Findings
from tidyresample.inference.jobs import Job, Values
from tidyresample.inference.limits import tie_width
from tidyresample.plans.base import Array
from tidyresample.plans.jackknife import Jackknife

_FEWEST_IN_A_TAIL = 2.5
_NO_STD_ERROR = (
    "`int_t` needs a `std_error` from the statistic. Return one, pass `inner_times=50` to "
    "bootstrap it, or use `int_bca`."
)


@dataclass
class Term:
    findings: Findings
    job: Job
    values: Values
    place: int

    def __post_init__(self) -> None:
        self.name = self.values.terms[self.place]
        self.estimate = float(self.values.whole[0, self.place])
        self.replicates = self.values.replicates[0, :, self.place]

    def add_lines(self, method: str, alphas: list[float]) -> None:
        levels = np.array([level for alpha in alphas for level in (alpha / 2, 1 - alpha / 2)])
        finite = self.replicates[np.isfinite(self.replicates)]
        std_error = float(finite.std(ddof=1)) if len(finite) > 1 else np.nan
        varies = len(finite) < 2 or not np.ptp(finite) <= tie_width(self.estimate, finite)
        pivots, scale = self._pivots(std_error) if method == "student-t" and varies else (None, 0.0)
        if pivots is None:
            usable = self.findings.usable(self.job, self.name, self.estimate, self.replicates)
        else:
            cause = "their standard error is 0 or missing, or "
            usable = self.findings.usable(self.job, self.name, self.estimate, pivots, cause)
        n, bounds = int(usable.sum()), np.full(len(levels), np.nan)
        if n and not varies:
            self._flag("constant", "the replicates do not vary, so the interval has no width.")
            bounds[:] = finite[0]
        elif n and pivots is not None:
            bounds = limits.studentized(self.estimate, scale, pivots[usable], levels)
        elif n:
            shifted = self._bca_levels(finite, levels) if method == "BCa" else levels
            bounds = bounds if shifted is None else np.quantile(finite, shifted)
        if n and (n + 1) * min(alphas) / 2 < _FEWEST_IN_A_TAIL:
            self._flag_too_few(n, f"alpha={min(alphas):g}", 50 / min(alphas))
        for alpha, (lower, upper) in zip(alphas, bounds.reshape(-1, 2).tolist(), strict=True):
            self.findings.add(
                self.job, lower, term=self.name, estimate=self.estimate, lower=lower, upper=upper,
                std_error=std_error, alpha=alpha, method=method, n=n,
            )  # fmt: skip

    def _pivots(self, std_error: float) -> tuple[Array, float]:
        errors, scale = self.values.replicates[1, :, self.place], self.values.whole[1, self.place]
        if self.job.further is not None:
            inner = np.ma.masked_invalid(
                self.values.further[:, self.place].reshape(len(errors), -1)
            )
            errors, scale = (
                (inner - inner.mean(axis=1)[:, None]).std(axis=1, ddof=1).filled(np.nan),
                std_error,
            )
        elif np.isfinite(self.estimate) and np.isnan(self.values.whole[1]).all():
            self._flag("std_error", _NO_STD_ERROR)
        noise = tie_width(self.estimate, np.nan_to_num(self.replicates, nan=self.estimate))
        usable = (errors > noise) & np.isfinite(errors) & np.isfinite(scale)
        return (self.replicates - self.estimate) / np.where(usable, errors, np.nan), scale

    def _bca_levels(self, replicates: Array, levels: Array) -> Array | None:
        plan, width = self.job.further, tie_width(self.estimate, replicates)
        assert isinstance(plan, Jackknife)
        below = (
            (replicates < self.estimate - width).mean()
            + (replicates <= self.estimate + width).mean()
        ) / 2
        if below in (0, 1):
            self._flag(
                "bias",
                "all replicates lie on one side of the estimate, so BCa is undefined. Use "
                "`int_pctl`.",
            )
            return None
        jackknife = self.values.further[:, self.place]
        kept = np.isfinite(jackknife)
        if not kept.all():
            self._flag(
                "jackknife",
                f"{np.count_nonzero(~kept):,} jackknife values are unusable and left out.",
            )
        noise = 4 * np.spacing(abs(self.estimate)) + 1e-12 * replicates.std()
        acceleration = limits.acceleration(
            jackknife[kept], plan.cell[kept], plan.weight[kept], noise
        )
        if acceleration is None:
            self._flag("flat", "the jackknife does not vary, so the acceleration is taken as 0.")
        shifted = limits.bca_levels(below, acceleration or 0.0, levels)
        tail = min(shifted.min(), 1 - shifted.max())
        if tail * (len(replicates) + 1) < 1:
            self._flag_too_few(
                len(replicates), "the level that BCa needs", max(10 * len(replicates), 1000)
            )
        return shifted

    def _flag_too_few(self, n: int, level: str, advised: float) -> None:
        self._flag(
            "few",
            f"{checks.counted(n, 'replicate')} are too few for {level}. Raise `times` to "
            f"{advised:,.0f} or more.",
        )

    def _flag(self, kind: str, problem: str) -> None:
        self.findings.flag(self.job, self.name, kind, problem)
