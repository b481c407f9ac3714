"""The residuals and Jacobians of the Moré–Garbow–Hillstrom problems."""

from math import atan, cos, exp, hypot, pi, sin, sqrt

import numpy as np

from algorithms.contract import Array
from algorithms.kernels.jit import kernel

Pair = tuple[Array, Array]

# fmt: off
_BEALE = np.array([1.5, 2.25, 2.625])
_BARD = np.array([0.14, 0.18, 0.22, 0.25, 0.29, 0.32, 0.35, 0.39, 0.37, 0.58, 0.73, 0.96, 1.34, 2.1, 4.39])
_MEYER = np.array([
    34780.0, 28610, 23650, 19630, 16370, 13720, 11540, 9744, 8261, 7030, 6005, 5147, 4427, 3820, 3307, 2872,
])
_RATES = np.array([0.1957, 0.1947, 0.1735, 0.16, 0.0844, 0.0627, 0.0456, 0.0342, 0.0323, 0.0235, 0.0246])
_CONCENTRATIONS = np.array([4, 2, 1, 0.5, 0.25, 0.167, 0.125, 0.1, 0.0833, 0.0714, 0.0625])
_OSBORNE = np.array([
    0.844, 0.908, 0.932, 0.936, 0.925, 0.908, 0.881, 0.85, 0.818, 0.784, 0.751, 0.718, 0.685, 0.658, 0.628,
    0.603, 0.58, 0.558, 0.538, 0.522, 0.506, 0.49, 0.478, 0.467, 0.457, 0.448, 0.438, 0.431, 0.424, 0.42,
    0.414, 0.411, 0.406,
])
# fmt: on


@kernel
def _zeros(count: int, w: Array) -> Pair:
    return np.zeros(count), np.zeros((count, len(w)))


@kernel
def freudenstein_roth(w: Array) -> Pair:
    (r, J), x, y = _zeros(2, w), w[0], w[1]
    r[0], J[0, 0], J[0, 1] = x - 13 + ((5 - y) * y - 2) * y, 1, (10 - 3 * y) * y - 2
    r[1], J[1, 0], J[1, 1] = x - 29 + ((y + 1) * y - 14) * y, 1, (3 * y + 2) * y - 14
    return r, J


@kernel
def powell_badly_scaled(w: Array) -> Pair:
    (r, J), x, y = _zeros(2, w), w[0], w[1]
    r[0], J[0, 0], J[0, 1] = 1e4 * x * y - 1, 1e4 * y, 1e4 * x
    J[1, 0], J[1, 1] = -exp(-x), -exp(-y)
    r[1] = -J[1, 0] - J[1, 1] - 1.0001
    return r, J


@kernel
def brown_badly_scaled(w: Array) -> Pair:
    (r, J), x, y = _zeros(3, w), w[0], w[1]
    r[0], r[1], r[2] = x - 1e6, y - 2e-6, x * y - 2
    J[0, 0], J[1, 1], J[2, 0], J[2, 1] = 1, 1, y, x
    return r, J


@kernel
def beale(w: Array) -> Pair:
    (r, J), x, y, power = _zeros(3, w), w[0], w[1], 1.0
    for i in range(3):
        J[i, 1] = (i + 1) * x * power
        power *= y
        r[i], J[i, 0] = _BEALE[i] - x * (1 - power), power - 1
    return r, J


@kernel
def jennrich_sampson(w: Array) -> Pair:
    r, J = _zeros(10, w)
    for i in range(10):
        t = i + 1
        a, b = exp(t * w[0]), exp(t * w[1])
        r[i], J[i, 0], J[i, 1] = 2 + 2 * t - a - b, -t * a, -t * b
    return r, J


@kernel
def helical_valley(w: Array) -> Pair:
    (r, J), x, y, z = _zeros(3, w), w[0], w[1], w[2]
    radius, turns = hypot(x, y), atan(y / x) / (2 * pi) + (0.5 if x < 0 else 0.0)
    twist = 50 / (pi * radius * radius)
    r[0], J[0, 0], J[0, 1], J[0, 2] = 10 * (z - 10 * turns), twist * y, -twist * x, 10
    r[1], J[1, 0], J[1, 1] = 10 * (radius - 1), 10 * x / radius, 10 * y / radius
    r[2], J[2, 2] = z, 1
    return r, J


@kernel
def bard(w: Array) -> Pair:
    r, J = _zeros(15, w)
    for i in range(15):
        u, v = i + 1, 15 - i
        below = v * w[1] + min(u, v) * w[2]
        slope = u / (below * below)
        r[i], J[i, 0], J[i, 1], J[i, 2] = _BARD[i] - w[0] - u / below, -1, v * slope, min(u, v) * slope
    return r, J


@kernel
def meyer(w: Array) -> Pair:
    r, J = _zeros(16, w)
    for i in range(16):
        below = 50 + 5 * i + w[2]
        J[i, 0] = exp(w[1] / below)
        r[i], J[i, 1] = w[0] * J[i, 0] - _MEYER[i], w[0] * J[i, 0] / below
        J[i, 2] = -J[i, 1] * w[1] / below
    return r, J


@kernel
def box_3d(w: Array) -> Pair:
    r, J = _zeros(10, w)
    for i in range(10):
        t = (i + 1) / 10
        a, b, c = exp(-t * w[0]), exp(-t * w[1]), exp(-10 * t) - exp(-t)
        r[i], J[i, 0], J[i, 1], J[i, 2] = a - b + c * w[2], -t * a, t * b, c
    return r, J


@kernel
def powell_singular(w: Array) -> Pair:
    (r, J), u, v = _zeros(4, w), w[1] - 2 * w[2], w[0] - w[3]
    r[0], J[0, 0], J[0, 1] = w[0] + 10 * w[1], 1, 10
    r[1], J[1, 2], J[1, 3] = sqrt(5) * (w[2] - w[3]), sqrt(5), -sqrt(5)
    r[2], J[2, 1], J[2, 2] = u * u, 2 * u, -4 * u
    r[3], J[3, 0], J[3, 3] = sqrt(10) * v * v, sqrt(40) * v, -sqrt(40) * v
    return r, J


@kernel
def wood(w: Array) -> Pair:
    r, J = _zeros(6, w)
    for i, steepness in ((0, 10.0), (2, sqrt(90))):
        r[i], J[i, i], J[i, i + 1] = steepness * (w[i + 1] - w[i] * w[i]), -2 * steepness * w[i], steepness
        r[i + 1], J[i + 1, i] = 1 - w[i], -1
    r[4], J[4, 1], J[4, 3] = sqrt(10) * (w[1] + w[3] - 2), sqrt(10), sqrt(10)
    r[5], J[5, 1], J[5, 3] = sqrt(0.1) * (w[1] - w[3]), sqrt(0.1), -sqrt(0.1)
    return r, J


@kernel
def kowalik_osborne(w: Array) -> Pair:
    r, J = _zeros(11, w)
    for i in range(11):
        u = _CONCENTRATIONS[i]
        below = u * (u + w[2]) + w[3]
        ratio = u * (u + w[1]) / below
        r[i], J[i, 0], J[i, 1] = _RATES[i] - w[0] * ratio, -ratio, -w[0] * u / below
        J[i, 3] = w[0] * ratio / below
        J[i, 2] = u * J[i, 3]
    return r, J


@kernel
def brown_dennis(w: Array) -> Pair:
    r, J = _zeros(20, w)
    for i in range(20):
        t = (i + 1) / 5
        sine = sin(t)
        a, b = w[0] + t * w[1] - exp(t), w[2] + sine * w[3] - cos(t)
        r[i], J[i, 0], J[i, 1], J[i, 2], J[i, 3] = a * a + b * b, 2 * a, 2 * a * t, 2 * b, 2 * b * sine
    return r, J


@kernel
def osborne(w: Array) -> Pair:
    r, J = _zeros(33, w)
    for i in range(33):
        t = 10 * i
        a, b = exp(-t * w[3]), exp(-t * w[4])
        r[i] = _OSBORNE[i] - w[0] - w[1] * a - w[2] * b
        J[i, 0], J[i, 1], J[i, 2], J[i, 3], J[i, 4] = -1, -a, -b, t * w[1] * a, t * w[2] * b
    return r, J


@kernel
def biggs(w: Array) -> Pair:
    r, J = _zeros(13, w)
    for i in range(13):
        t = (i + 1) / 10
        a, b, c = exp(-t * w[0]), exp(-t * w[1]), exp(-t * w[4])
        r[i] = w[2] * a - w[3] * b + w[5] * c - (exp(-t) - 5 * exp(-10 * t) + 3 * exp(-4 * t))
        J[i, 0], J[i, 1], J[i, 4] = -t * w[2] * a, t * w[3] * b, -t * w[5] * c
        J[i, 2], J[i, 3], J[i, 5] = a, -b, c
    return r, J


@kernel
def watson(w: Array) -> Pair:
    r, J = _zeros(31, w)
    for i in range(29):
        t, y, slope = (i + 1) / 29, 0.0, 0.0
        for j in range(len(w) - 1, -1, -1):
            y, slope = y * t + w[j], slope * t + y
        r[i], power = slope - y * y - 1, 1 / t
        for j in range(len(w)):
            J[i, j] = (j - 2 * y * t) * power
            power *= t
    r[29], J[29, 0] = w[0], 1
    r[30], J[30, 0], J[30, 1] = w[1] - w[0] * w[0] - 1, -2 * w[0], 1
    return r, J


@kernel
def variably_dimensioned(w: Array) -> Pair:
    (r, J), n = _zeros(len(w) + 2, w), len(w)
    for j in range(n):
        r[j], J[j, j], J[n, j] = w[j] - 1, 1, j + 1
        r[n] += (j + 1) * r[j]
    r[n + 1] = r[n] * r[n]
    for j in range(n):
        J[n + 1, j] = 2 * r[n] * (j + 1)
    return r, J


@kernel
def brown_almost_linear(w: Array) -> Pair:
    (r, J), n, total, product = _zeros(len(w), w), len(w), 0.0, 1.0
    for j in range(n):
        J[n - 1, j] = product  # of the variables before j, and then of those after it too
        total, product = total + w[j], product * w[j]
    r[n - 1], product = product - 1, 1.0
    for j in range(n - 1, -1, -1):
        J[n - 1, j] *= product
        product *= w[j]
    for i in range(n - 1):
        r[i] = w[i] + total - (n + 1)
        for j in range(n):
            J[i, j] = 2 if i == j else 1
    return r, J
