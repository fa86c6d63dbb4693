"""The algebra of least squares, which formulas and the regression kernels share."""

import numpy as np

from tidyresample.arrays.rows import Array, Mask

SINGULAR = 1e-11  # a singular value below this, of columns of length 1, counts as 0
ORTHOGONAL = 1e-6  # a cosine below this counts as a right angle
_ROWS_FOR_A_CENTRE = 1000


class Basis:
    """Orthogonal columns of mean square 1 that span a (row, term) design matrix of any rank.

    With `weights`, they span the rows times the roots of their weights. A stack of designs gives a
    stack of bases, as wide as the highest `rank`, in which the columns beyond a design's own are 0.

    Attributes
    ----------
    matrix : (row, rank)
        The basis itself.
    intercept : (term,)
        True for the first column of ones, if there is one.
    shifts, norms : (term,)
        What was subtracted from each column to centre it, and its length after that.
    back, back_to_centred : (term, rank)
        Turn coefficients on the basis into those of the design, or of its centred columns.
    null : (term, direction)
        Changes to the centred columns' coefficients that leave the fit as it is.
    estimable : (term,)
        True for a coefficient of the design that no such change moves.
    """

    def __init__(
        self, design: Array, weights: Array | None = None, intercept: Mask | None = None
    ) -> None:
        n_rows, n_terms = design.shape[-2:]
        self.intercept: Mask = _first_column_of_ones(design) if intercept is None else intercept

        # Centring, which an intercept allows, keeps a large offset from swamping the digits.
        can_shift = self.intercept.any(axis=-1, keepdims=True) & ~self.intercept
        self.shifts = np.where(can_shift, centres(design), 0)
        design = design - self.shifts[..., None, :]
        if weights is not None:
            design *= np.sqrt(weights)[..., None]
        self.norms = np.sqrt(np.einsum("...ij,...ij->...j", design, design))
        scales = np.where(self.norms > 0, self.norms, 1)[..., None, :]

        # The SVD of QR's small triangle gives that of the tall design.
        orthogonal, triangle = np.linalg.qr(design / scales)
        left, singular, right = np.linalg.svd(triangle)
        ranks = np.count_nonzero(singular > SINGULAR, axis=-1, keepdims=True)
        self.rank = int(ranks.max())
        is_null = (np.arange(n_terms) >= ranks)[..., None, :]
        kept = slice(0, self.rank)
        lengths = np.where(is_null[..., kept], 0, np.sqrt(n_rows))
        self.matrix = orthogonal @ (left[..., kept] * lengths)

        # The right singular vectors, as changes to the coefficients. On the design's own columns,
        # the intercept makes up for the shifts.
        centred_directions = (right / scales).swapaxes(-1, -2)
        shifted = self.shifts[..., None, :] @ centred_directions
        directions = centred_directions - self.intercept[..., None] * shifted
        stretch = lengths / singular[..., None, kept].clip(SINGULAR)
        self.back_to_centred = centred_directions[..., kept] * stretch
        self.back = directions[..., kept] * stretch
        self.null = (centred_directions * is_null)[..., ranks.min() :]
        self.estimable = ~_is_moved(directions, directions * is_null)

    def undetermined(self, null: Array) -> Array:
        """Mark the coefficients that each replicate cannot estimate, as (replicate, term).

        `null` is (replicate, rank, direction): changes on the basis that leave its fit as it is.
        """
        return _is_moved(self.back, self.back @ null)


def centres(matrix: Array) -> Array:
    """Each column's median in a sample of the rows.

    It is one of the column's values, so whole numbers stay exact when it is subtracted.
    """
    n_rows = matrix.shape[-2]
    if not n_rows:
        return np.zeros(matrix.shape[:-2] + matrix.shape[-1:])
    stride = n_rows // _ROWS_FOR_A_CENTRE + 1
    sample = np.sort(matrix[..., ::stride, :], axis=-2)
    return sample[..., sample.shape[-2] // 2, :]


def _first_column_of_ones(design: Array) -> Mask:
    """A mask of the terms, which marks the intercept if the design has one."""
    is_ones = (design == 1).all(axis=-2)
    is_first: Mask = is_ones & (is_ones.cumsum(axis=-1) == 1)
    return is_first


def _is_moved(directions: Array, null: Array) -> Array:
    """Whether the null directions move each term by more than rounding error.

    Both arrays are (term, direction). `directions` sets the scale of each term.
    """
    moved: Array = (null**2).sum(axis=-1) > ORTHOGONAL**2 * (directions**2).sum(axis=-1)
    return moved
