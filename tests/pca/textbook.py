"""Each rule as its paper writes it, in plain NumPy. `rates` has one step a sample, and `ratio` is γ/β."""

import numpy as np


def oja(W, X, rates):
    for x, beta in zip(X, rates, strict=True):
        y = W @ x
        W = W + beta * (np.outer(y, x) - np.outer(y, y) @ W)
    return W


def sanger(W, X, rates):
    for x, beta in zip(X, rates, strict=True):
        y = W @ x
        W = W + beta * (np.outer(y, x) - np.tril(np.outer(y, y)) @ W)
    return W


def foldiak(Q, X, rates, ratio=1.0):
    identity = np.eye(len(Q))
    L = 0 * identity
    for x, beta in zip(X, rates, strict=True):
        y = np.linalg.solve(identity - L, Q @ x)
        Q = Q + beta * (np.outer(y, x) - y[:, None] ** 2 * Q)
        L = L - ratio * beta * np.outer(y, y) * (1 - identity)
    return np.linalg.solve(identity - L, Q)


def apex(P, X, rates, ratio=1.0):
    identity = np.eye(len(P))
    omega = 0 * identity
    for x, beta in zip(X, rates, strict=True):
        z = np.linalg.solve(identity - omega, P @ x)
        P = P + beta * (np.outer(z, x) - z[:, None] ** 2 * P)
        omega = omega - ratio * beta * (np.tril(np.outer(z, z), -1) + z[:, None] ** 2 * omega)
    return np.linalg.solve(identity - omega, P)


def ccipca(V, X, rates):
    eigenvalues = np.linalg.norm(V, axis=1)
    U = V / eigenvalues[:, None]
    for x, f in zip(X, rates, strict=True):
        for i, u in enumerate(U):
            v = (1 - f) * eigenvalues[i] * u + f * (u @ x) * x
            eigenvalues[i] = np.linalg.norm(v)
            U[i] = v / eigenvalues[i]
            x = x - (U[i] @ x) * U[i]
    return U


def fsm(W, X, rates, start=1.0):
    W, M = start * W, start * np.eye(len(W))
    for x, a in zip(X, rates, strict=True):
        y = np.linalg.solve(M, W @ x)
        W = W + a * (np.outer(y, x) - W)
        M = M + a * (np.outer(y, y) - M)
    return np.linalg.solve(M, W)


def past(W, X, rates):
    P = np.eye(len(W))
    for x, rho in zip(X, 1 - rates, strict=True):
        y = W @ x
        h = P @ y
        g = h / (rho + y @ h)
        P = (P - np.outer(g, h)) / rho
        W = W + np.outer(g, x - W.T @ y)
    return W


def krasulina(W, X, rates):
    """From orthonormal rows, which LAPACK makes orthonormal again after each step."""
    for x, beta in zip(X, rates, strict=True):
        y = W @ x
        U, _, Vt = np.linalg.svd(W + beta * np.outer(y, x - W.T @ y), full_matrices=False)
        W = U @ Vt
    return W


def aprl_sweep(P, p, omega, X, rates, ratio=1.0):
    """One sweep of the unit after the frozen rows P. Returns p, ω and the mean of z²."""
    sigma = 0.0
    for x, beta in zip(X, rates, strict=True):
        y = P @ x
        z = p @ x + omega @ y
        p, omega = p + beta * (z * x - z * z * p), omega - ratio * beta * (z * y + z * z * omega)
        sigma += z * z / len(X)
    return p, omega, sigma
