"""The textbook flops of LAPACK's routines on real matrices: their leading terms, rounded down."""


def lu(m: int, n: int) -> int:
    """PA = LU, for an m×n matrix."""
    long, short = max(m, n), min(m, n)
    return short**2 * (3 * long - short) // 3


def substitution(n: int, columns: int) -> int:
    """A triangular system with so many right-hand sides."""
    return n**2 * columns


def solve(n: int, columns: int) -> int:
    """A general system with so many right-hand sides."""
    return lu(n, n) + 2 * substitution(n, columns)


def inverse_from_lu(n: int) -> int:
    return 4 * n**3 // 3


def cholesky(n: int) -> int:
    return n**3 // 3


def householder(m: int, n: int) -> int:
    """The R of QR, with Q left as reflections."""
    long, short = max(m, n), min(m, n)
    return 2 * short**2 * (3 * long - short) // 3


def q_from_reflections(m: int, n: int, k: int) -> int:
    """The first n columns of Q, from k reflections of length m."""
    return 4 * m * n * k - 2 * (m + n) * k**2 + 4 * k**3 // 3


def eigh(n: int, has_vectors: bool) -> int:
    """By the symmetric QR algorithm."""
    return 9 * n**3 if has_vectors else 4 * n**3 // 3


def eig(n: int, has_vectors: bool) -> int:
    return (25 if has_vectors else 10) * n**3


def svd(m: int, n: int, has_vectors: bool, is_full: bool) -> int:
    """By bidiagonalisation, with or without a QR first, whichever is cheaper."""
    m, n = max(m, n), min(m, n)
    if not has_vectors:
        return min(4 * m * n**2 - 4 * n**3 // 3, 2 * m * n**2 + 2 * n**3)
    if is_full and m > n:
        return 4 * m**2 * n + min(8 * m * n**2 + 9 * n**3, 22 * n**3)
    return min(14 * m * n**2 + 8 * n**3, 6 * m * n**2 + 20 * n**3)


def least_squares(m: int, n: int, columns: int) -> int:
    """By the SVD, with so many right-hand sides."""
    m, n = max(m, n), min(m, n)
    return min(4 * m * n**2 + 8 * n**3, 2 * m * n**2 + 11 * n**3) + 2 * n * (2 * m + n) * columns
