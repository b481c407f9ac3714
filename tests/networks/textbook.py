"""Networks and their rules in plain NumPy, and the drivers that the tests share."""

import numpy as np
from scipy.special import expit

from algorithms import Setup, rules
from algorithms.networks.model import Network

SHAPES = [
    ((1, 1, 1), False),
    ((1, 4, 1), False),
    ((3, 5, 2), False),
    ((7, 13, 3), True),
    ((2, 3, 2), True),
    ((5, 9, 6, 3), False),
    ((4, 3, 19, 2, 11), True),
    ((131, 37, 1), False),
    ((2, 31, 1), False),
    ((3, 133, 30, 2), False),
]
SINE_X = np.array([0, 0.111111, 0.222222, 0.333333, 0.444444, 0.555556, 0.666667, 0.777778, 0.888889, 1])[
    :, None
]
SINE_T = np.array(
    [0.349486, 0.830839, 1.007332, 0.971507, 0.133066, 0.166823, -0.848307, -0.445686, -0.563567, 0.261502]
)[:, None]


UNITS = {  # f(a) and f′(a)
    "tanh": (np.tanh, lambda a: 1 - np.tanh(a) ** 2),
    "relu": (lambda a: a * (a > 0), lambda a: a > 0),
    "logistic": (expit, lambda a: expit(a) * expit(-a)),
}


def problem(sizes, classify, rows, seed=0, **options):
    """A network, starting weights, and random data."""
    rng, network = np.random.default_rng(seed), Network(sizes, classify, **options)
    X, T = rng.normal(size=(rows, sizes[0])), rng.normal(size=(rows, sizes[-1]))
    if classify:
        T = np.eye(sizes[-1])[T.argmax(axis=1)]
    return network, network.initial(rng, None), X, T


def loss_and_gradient(network, w, X, T):
    layers, inputs, slopes, (f, slope) = network.layers(w), [X], [0], UNITS[network.activation]
    for W, b in layers[:-1]:
        slopes.append(slope(inputs[-1] @ W.T + b))
        inputs.append(f(inputs[-1] @ W.T + b))
    Y = inputs[-1] @ layers[-1][0].T + layers[-1][1]
    if network.classify:
        logs = Y - np.logaddexp.reduce(Y, axis=1, keepdims=True)
        loss, D = -np.sum(T * logs), np.exp(logs) - T
    else:
        loss, D = np.sum((Y - T) ** 2) / 2, Y - T
    gradients, decay = [], len(X) * network.weight_decay
    for (W, _), Z, slope in zip(layers[::-1], inputs[::-1], slopes[::-1], strict=True):
        loss += decay / 2 * np.sum(W**2)
        gradients.append((D.T @ Z + decay * W, D.sum(axis=0)))
        D = D @ W * slope
    return loss, network.flatten(gradients[::-1])


def batches(X, T, size, epochs):
    for _ in range(epochs):
        for first in range(0, len(X), size):
            yield X[first : first + size], T[first : first + size]


def stream(name, network, w, X, T, epochs, piece=None, **parameters):
    """The weights and flops of a rule that is given each epoch in pieces."""
    rule = rules[name](**parameters)
    state = rule.start(Setup(w.copy(), len(X), network=network))
    flops = sum(rule.advance(state, x, t) for x, t in batches(X, T, piece or len(X), epochs))
    return rule.weights(state), flops


def minimise(name, objective, w, evaluations, offer=None, **parameters):
    """The weights of an optimiser, and whether it finished, when `offer` more evaluations come at a time."""
    rule, before = rules[name](**parameters), objective.evaluations
    state = rule.start(Setup(np.array(w, dtype=float), 1))
    for budget in [*range(0, evaluations, offer or evaluations), evaluations]:
        rule.advance(state, objective, budget - (objective.evaluations - before))
        assert objective.evaluations - before <= budget
    return rule.weights(state).copy(), rule.finished(state)
