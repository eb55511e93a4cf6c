"""The R of a tall matrix's QR factorisation, at the speed of its Gram matrix."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ssvs_pymc.common.arrays import BLOCK_CELLS, Bools, Floats, spans

WEAK = 1e-5  # an eigenvalue of the unit columns' Gram matrix that has lost 5 digits to squaring
_FEW_CELLS = 2**14


def triangle_of(matrix: Any) -> Floats:
    """Upper triangular R with ``R.T @ R == matrix.T @ matrix``, for a dense or CSR matrix.

    The Gram matrix is accurate except along combinations of columns that nearly cancel, such as
    the residual of a close fit. Those few are formed row by row, and squared only then.
    """
    height, width = matrix.shape
    if not sparse.issparse(matrix) and (matrix.size <= _FEW_CELLS or height < 2 * width):
        return np.linalg.qr(matrix, mode="r")
    gram = matrix.T @ matrix
    gram = gram.toarray() if sparse.issparse(gram) else gram
    used = gram.diagonal() > 0
    gram, lengths = _unit_diagonal(gram)
    root, failed = lapack.dpotrf(gram)
    if failed or lapack.dpocon(root, 1.0)[0] < WEAK:
        return np.linalg.qr(_careful_root(matrix, gram, lengths) * (lengths * used), mode="r")
    return root * (lengths * used)


def _unit_diagonal(gram: Floats) -> tuple[Floats, Floats]:
    """The Gram matrix of unit columns, and their lengths. A column of zeros gets its own axis."""
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    gram = gram / lengths / lengths[:, None]
    np.fill_diagonal(gram, 1.0)
    return gram, lengths


def _careful_root(matrix: Any, gram: Floats, lengths: Floats) -> Floats:
    """A square root of `gram`, with the weak directions measured again from the rows."""
    values, axes = np.linalg.eigh(gram)
    weak = int((values < WEAK).sum())
    directions = axes / lengths[:, None]
    across, within = np.zeros((len(gram), weak)), np.zeros((weak, weak))
    for rows in spans(matrix.shape[0], 2 * BLOCK_CELLS // max(weak, 1)):
        part = matrix[rows]
        cancelled = part @ directions[:, :weak]
        across += part.T @ cancelled
        within += cancelled.T @ cancelled
    # Block Cholesky in the basis of the axes, where the strong block is diagonal.
    strong = np.sqrt(values[weak:, None])
    shared = directions[:, weak:].T @ across / strong
    rest, scale = _unit_diagonal(within)
    rest[np.diag_indices(weak)] = within.diagonal() > 0
    spread, turn = np.linalg.eigh(rest - (shared / scale).T @ (shared / scale))
    own = np.sqrt(np.maximum(spread, 0))[:, None] * turn.T * scale
    return np.vstack(
        [strong * axes[:, weak:].T + shared @ axes[:, :weak].T, own @ axes[:, :weak].T]
    )


def rank_raising(vectors: Floats, floor: Floats) -> Bools:
    """Which columns, taken in order, leave more than their `floor` outside the earlier ones."""
    if len(vectors) >= len(floor) and (abs(triangle_of(vectors).diagonal()) > floor).all():
        return np.ones(len(floor), dtype=bool)
    keep = np.zeros(len(floor), dtype=bool)
    basis, rank = np.empty((len(floor), len(vectors))), 0
    for column, vector in enumerate(vectors.T):
        for _ in range(2):  # the second pass removes the rounding of the first
            vector = vector - (basis[:rank] @ vector) @ basis[:rank]
        if (length := np.linalg.norm(vector)) > floor[column]:
            basis[rank], keep[column] = vector / length, True
            rank += 1
    return keep
