"""Linear algebra that the heads and the descriptor share."""

import numpy as np
import scipy.linalg
import scipy.sparse

from texcore.arrays import Array, Floats


def class_means(rows: Floats, labels: Array, count: int) -> Floats:
    """Zeros for a class with no rows."""
    members = scipy.sparse.csr_array(
        (np.ones(len(rows), np.float32), (labels, np.arange(len(rows)))), (count, len(rows))
    )
    means: Floats = members @ rows / np.maximum(members.sum(axis=1), 1)[:, None]
    return means


def principal_axes(centred: Floats, count: int) -> Floats:
    """(features, at most `count`), strongest first, by a randomised power iteration."""
    count = min(count, *centred.shape)
    basis = np.random.default_rng(0).standard_normal((centred.shape[1], count), np.float32)
    for _ in range(2):
        basis = scipy.linalg.qr(centred.T @ (centred @ basis), mode="economic", check_finite=False)[0]
    points = centred @ basis
    axes: Floats = basis @ np.linalg.eigh(points.T @ points)[1][:, ::-1]
    return axes


def solve_ridge(gram: Array, targets: Array, ridge: float) -> Floats:
    """(gram + ridge I)⁻¹ targets. It overwrites `gram`."""
    gram.flat[:: len(gram) + 1] += ridge
    factor = scipy.linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
    return np.ascontiguousarray(scipy.linalg.cho_solve(factor, targets, check_finite=False), np.float32)


def solve_scatter(rows: Floats, targets: Floats, ridge: float) -> Floats:
    """(rowsᵀ rows + ridge I)⁻¹ targets. With fewer rows than columns, it is by the Woodbury identity."""
    if len(rows) >= rows.shape[1]:
        return solve_ridge(rows.T @ rows, targets, ridge)
    return np.asarray((targets - rows.T @ solve_ridge(rows @ rows.T, rows @ targets, ridge)) / ridge, np.float32)


def unit(rows: Floats) -> Floats:
    scaled: Floats = rows / (np.sqrt(np.vecdot(rows, rows))[..., None] + np.float32(1e-20))
    return scaled
