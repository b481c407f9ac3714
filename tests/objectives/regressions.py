"""Badly scaled nonlinear regressions on synthetic data, each with a far start and a near one."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy import arctan, cos, exp, linspace, pi, sin
from scipy.optimize import least_squares


@dataclass(frozen=True, eq=False)
class Regression:
    name: str
    model: object
    x: np.ndarray
    truth: tuple
    noise: float
    far: tuple
    near: tuple
    seed: int = 0

    @functools.cached_property
    def y(self):
        noise = np.random.default_rng(self.seed).normal(0, self.noise, len(self.x))
        return self.model(self.x, *self.truth) + noise

    def residuals(self, w):
        """With the Jacobian by complex steps, which is exact to rounding."""
        steps = 1e-30 * np.where(w == 0, 1, abs(w))
        shifted = w[:, None] + 1j * np.diag(steps)
        return self.model(self.x, *w) - self.y, self.model(self.x[:, None], *shifted).imag / steps

    def objective(self, w):
        r, J = self.residuals(w)
        return r @ r / 2, r @ J

    def scipy(self, start, **options):
        tight = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-15) | {"max_nfev": 2000} | options
        with np.errstate(all="ignore"):
            return least_squares(
                lambda w: self.residuals(w)[0], start, lambda w: self.residuals(w)[1], **tight
            )

    @functools.cached_property
    def best(self):
        w = self.scipy(self.truth, x_scale="jac").x
        for _ in range(5):  # Gauss–Newton steps go on where the loss can no longer tell
            r, J = self.residuals(w)
            w = w - np.linalg.lstsq(J * w, r)[0] * w
        return w

    def digits(self, w):
        return -np.log10(np.max(abs(w / self.best - 1)) + 1e-17)


def peak(x, height, centre, width):
    return height * exp(-(((x - centre) / width) ** 2))


def saturation(x, a, b):
    return a * (1 - exp(-b * x))


def cubics(x, a, b, c, d, e, f, g):
    return (a + x * (b + x * (c + x * d))) / (1 + x * (e + x * (f + x * g)))


def wave(x, period, a, b):
    return a * cos(2 * pi * x / period) + b * sin(2 * pi * x / period)


# fmt: off
REGRESSIONS = [
    Regression("adsorption", saturation, linspace(80, 760, 14), (240, 5.5e-4), 0.1, (500, 1e-4), (250, 5e-4)),
    Regression("oxygen", saturation, np.array([1.0, 2, 3, 5, 7, 10]), (210, 0.55), 15, (1, 1), (100, 0.75)),
    Regression("hyperbola", lambda x, a, b: a * b * x / (1 + b * x), linspace(80, 760, 14),
               (440, 3e-4), 0.07, (500, 1e-4), (450, 3e-4)),
    Regression("ultrasound", lambda x, a, b, c: exp(-a * x) / (b + c * x), linspace(0.5, 6, 54),
               (0.17, 5e-3, 0.012), 3, (0.1, 0.01, 0.02), (0.15, 0.008, 0.01)),
    Regression("three_decays",
               lambda x, a, b, c, d, e, f: a * exp(-b * x) + c * exp(-d * x) + e * exp(-f * x),
               linspace(0, 1.15, 24), (0.095, 1, 0.86, 3, 1.56, 5), 1e-6,
               (1.2, 0.3, 5.6, 5.5, 6.5, 7.6), (0.5, 0.7, 3.6, 4.2, 4, 6.3)),
    Regression("two_peaks", lambda x, a, b, *c: a * exp(-b * x) + peak(x, *c[:3]) + peak(x, *c[3:]),
               linspace(1, 250, 100), (99, 0.011, 101, 112, 23, 74, 148, 20), 2.4,
               (95, 0.009, 90, 113, 20, 74, 140, 20), (96, 0.0096, 80, 110, 25, 74, 139, 25)),
    Regression("power", lambda x, a, b: a * x**b, linspace(1.3, 1.7, 6), (0.77, 3.9), 0.03, (1, 5), (0.7, 4)),
    Regression("quadratics", lambda x, a, b, c, d, e: cubics(x, a, b, c, 0, d, e, 0), linspace(10, 370, 75),
               (1.7, -0.14, 2.6e-3, -1.7e-3, 2.2e-5), 0.16,
               (2, -0.1, 3e-3, -1e-3, 1e-5), (1.5, -0.15, 2.5e-3, -1.5e-3, 2e-5)),
    Regression("expansion", cubics, linspace(14, 850, 120),
               (1.08, -0.123, 4.1e-3, -1.4e-6, -5.8e-3, 2.4e-4, -1.2e-7), 0.08,
               (10, -1, 0.05, -1e-5, -0.05, 1e-3, -1e-6), (1, -0.1, 5e-3, -1e-6, -5e-3, 1e-4, -1e-7)),
    Regression("mobility", cubics, linspace(-3, 2.2, 37), (1290, 1490, 583, 75, 0.97, 0.4, 0.05), 10,
               (1000, 1000, 400, 40, 0.7, 0.3, 0.03), (1300, 1500, 500, 75, 1, 0.4, 0.05)),
    Regression("two_decays", lambda x, a, b, c, d, e: a + b * exp(-d * x) + c * exp(-e * x),
               linspace(0, 320, 33), (0.375, 1.94, -1.46, 0.0129, 0.0221), 1.4e-3,
               (50, 150, -100, 1, 2), (0.5, 1.5, -1, 0.01, 0.02)),
    Regression("defects", lambda x, a, b, c, d: a - b * x - arctan(c / (x - d)) / pi,
               linspace(-4870, -460, 25), (0.2, -6e-6, 1200, -180), 5e-3,
               (0.1, -1e-5, 1000, -100), (0.2, -5e-6, 1200, -150)),
    Regression("cycles", lambda x, a, b, c, *d: a + wave(x, 12, b, c) + wave(x, *d[:3]) + wave(x, *d[3:]),
               linspace(1, 168, 168), (10.5, 3.1, 0.5, 44, -1.6, 0.5, 27, 0.2, 1.5), 2,
               (11, 3, 0.5, 40, -0.7, -1.3, 25, -0.3, 1.4), (10, 3, 0.5, 44, -1.5, 0.5, 26, -0.1, 1.5)),
    Regression("enzyme", lambda x, a, b, c, d: a * (x * x + b * x) / (x * x + c * x + d),
               4 / np.r_[1, 2, 4:66:8], (0.19, 0.19, 0.12, 0.14), 3e-3,
               (25, 39, 41.5, 39), (0.25, 0.39, 0.415, 0.39)),
    Regression("thermistor", lambda x, a, b, c: a * exp(b / (x + c)), linspace(50, 125, 16),
               (5.6e-3, 6180, 345), 2.6, (2, 4e5, 2.5e4), (0.02, 4000, 250)),
    Regression("line_shape", lambda x, a, b, c: peak(x, a / b, c, 2**0.5 * b), linspace(400, 500, 41),
               (1.55, 4.1, 451.5), 5e-3, (1, 10, 500), (1.5, 5, 450)),
    Regression("pasture", lambda x, a, b, c: a / (1 + exp(b - c * x)), linspace(9, 79, 9),
               (72, 2.6, 0.067), 1.2, (100, 1, 0.1), (75, 2.5, 0.07)),
    Regression("onions", lambda x, a, b, c, d: a / (1 + exp(b - c * x)) ** (1 / d), linspace(1, 15, 15),
               (700, 5.3, 0.76, 1.3), 15, (100, 10, 1, 1), (700, 5, 0.75, 1.3)),
    Regression("magnet", lambda x, a, b, c: a * (b + x) ** (-1 / c), linspace(7.4, 12.3, 77),
               (-2520, 46.7, 0.93), 1e-3, (-2000, 50, 0.8), (-1500, 45, 0.85)),
]
# fmt: on
