"""The flops of NumPy's and SciPy's functions, as their definitions are written."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from algorithms.general import factorisations as lapack

VARYING = {"nonzero", "flatnonzero", "argwhere", "unique", "compress", "extract"}
"""Functions whose results have shapes that depend on the values."""
ABOUT_SHAPES = {"shape", "ndim", "size", "isscalar"}
_FREE = {*VARYING, *ABOUT_SHAPES}.union(
    "negative positive abs absolute fabs sign copysign heaviside conj conjugate real maximum minimum fmax "  # noqa: SIM905
    "fmin floor ceil trunc rint round clip where select nan_to_num isfinite isnan isinf any all "
    "count_nonzero max min amax amin argmax argmin sort sorted argsort partition argpartition array asarray "
    "asanyarray ascontiguousarray asfortranarray atleast_1d atleast_2d copy copyto astype item tolist fill "
    "float int bool float32 float64 int64 zeros ones empty full zeros_like ones_like empty_like full_like "
    "eye identity tri arange prange diag diagflat diagonal fill_diagonal tril triu tril_indices "
    "triu_indices diag_indices reshape ravel flatten squeeze expand_dims transpose matrix_transpose "
    "swapaxes moveaxis broadcast_to concatenate stack vstack hstack column_stack block append insert delete "
    "split tile repeat roll flip flipud fliplr take take_along_axis errstate finfo".split()
)
_LIBRARIES = ("numpy", "scipy.linalg", "math", "builtins", "numba")
_COST_NOTHING_MORE = {"axis", "axes", "keepdims", "dtype", "out", "ddof", "endpoint", "mode", "lower", "UPLO"}
_COST_NOTHING_MORE |= {"trans", "full_matrices", "compute_uv", "rcond", "check_finite", "eigvals_only"}
"""Keywords that leave the cost as it is, or whose effect shows in the result."""


def ufunc_flops(ufunc: np.ufunc, method: str, result: Any, inputs: tuple[Any, ...]) -> int | None:
    """None if they are not known."""
    result = np.asarray(result[0] if isinstance(result, tuple) else inputs[0] if result is None else result)
    if ufunc.__name__ in _FREE or result.dtype.kind in "biu":
        return 0
    if result.dtype.kind != "f" or method in ("at", "reduceat"):
        return None
    if ufunc.signature:  # matmul and its kin
        return 2 * result.size * min(np.size(inputs[0]), np.shape(inputs[0])[-1])
    return np.size(inputs[0]) if method == "reduce" else result.size


def function_flops(function: Any, result: Any, arguments: Any, options: dict[str, Any]) -> int | None:
    """None if they are not known."""
    if hasattr(function, "is_tallied"):  # it counts its own
        return 0
    name, module = getattr(function, "__name__", ""), getattr(function, "__module__", None)
    if not (module or "").startswith(_LIBRARIES) or any(map(_is_complex, (result, *arguments))):
        return None
    if name in _FREE:
        return None if "key" in options else 0
    if module == "math" and all(map(np.isscalar, arguments)):
        return 1
    try:
        return _COSTS[name](
            result, *arguments, **{k: options[k] for k in options.keys() - _COST_NOTHING_MORE}
        )
    except (KeyError, TypeError, ValueError):  # another function, further arguments or a stack of matrices
        return None


def _is_complex(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "c"


def _product(result: Any, a: Any, b: Any) -> int:
    return 2 * np.size(result) * np.shape(a)[-1] if np.ndim(a) and np.ndim(b) else np.size(result)


def _einsum(result: Any, subscripts: str, *operands: Any, optimize: Any = False) -> int:
    terms = subscripts.replace(" ", "").partition("->")[0].split(",")
    if optimize and len(operands) > 2:
        raise ValueError("the order of the products is NumPy's choice")
    lengths: dict[str, int] = {}
    for term, operand in zip(terms, operands, strict=True):
        for index, length in zip(term, np.shape(operand), strict=True):
            lengths[index] = max(lengths.get(index, 0), length)
    return math.prod(lengths.values()) * (len(operands) - 1 + (len(lengths) > np.ndim(result)))


def _tensordot(result: Any, a: Any, b: Any, _axes: Any = 2) -> int:
    summed = math.isqrt(np.size(a) * np.size(b) // np.size(result))
    return np.size(result) * (2 * summed if np.ndim(result) < np.ndim(a) + np.ndim(b) else 1)


def _norm(result: Any, a: Any, ord: Any = None, _axis: Any = None) -> int:
    if ord == "nuc" or (ord in (2, -2) and np.ndim(a) == 2 and np.size(result) == 1):
        return _svd(None, a)
    return np.size(a) if ord in (1, np.inf) else 2 * np.size(a) + np.size(result)


def _qr(result: Any, a: Any, _mode: str = "") -> int:
    (m, n), has_q = np.shape(a), isinstance(result, tuple) and len(result) == 2
    columns = np.shape(result[0])[1] if has_q else 0
    return lapack.householder(m, n) + (lapack.q_from_reflections(m, columns, min(m, n)) if has_q else 0)


def _svd(result: Any, a: Any, *_: Any) -> int:
    (m, n), has_vectors = np.shape(a), isinstance(result, tuple)
    return lapack.svd(m, n, has_vectors, has_vectors and result[0].size + result[2].size == m * m + n * n)


def _order(a: Any) -> int:
    n, _ = np.shape(a)
    return n


def _columns(b: Any) -> int:
    return np.size(b) // len(b)


_COSTS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("dot", "inner", "matmul"), _product),
    **dict.fromkeys(("outer", "kron", "diff"), lambda result, *_: np.size(result)),
    **dict.fromkeys(("sum", "prod", "cumsum", "cumprod"), lambda _, a, axis=None: np.size(a)),
    **dict.fromkeys(("mean", "average"), lambda result, a, axis=None: np.size(a) + np.size(result)),
    **dict.fromkeys(
        ("eigh", "eigvalsh"), lambda result, a: lapack.eigh(_order(a), isinstance(result, tuple))
    ),
    **dict.fromkeys(("eig", "eigvals"), lambda result, a: lapack.eig(_order(a), isinstance(result, tuple))),
    **dict.fromkeys(("svd", "svdvals"), _svd),
    **dict.fromkeys(("cholesky", "cho_factor"), lambda _, a: lapack.cholesky(_order(a))),
    **dict.fromkeys(("det", "slogdet"), lambda _, a: lapack.lu(_order(a), len(a)) + len(a)),
    "var": lambda result, a, axis=None: 4 * np.size(a) + 2 * np.size(result),
    "std": lambda result, a, axis=None: 4 * np.size(a) + 3 * np.size(result),
    "vdot": lambda _, a, b: 2 * np.size(a),
    "trace": lambda _, a: _order(a),
    "linspace": lambda result, *_: 2 * np.size(result),
    "einsum": _einsum,
    "tensordot": _tensordot,
    "norm": _norm,
    "qr": _qr,
    "inv": lambda _, a: lapack.lu(_order(a), len(a)) + lapack.inverse_from_lu(len(a)),
    "pinv": lambda _, a: lapack.svd(len(a), _columns(a), True, False) + np.size(a) * 2 * min(np.shape(a)),
    "solve": lambda _, a, b: lapack.solve(_order(a), _columns(b)),
    "solve_triangular": lambda _, a, b: lapack.substitution(_order(a), _columns(b)),
    "cho_solve": lambda _, factor, b: 2 * lapack.substitution(len(b), _columns(b)),
    "lstsq": lambda _, a, b: lapack.least_squares(len(a), _columns(a), _columns(b)),
}
