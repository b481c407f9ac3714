"""The Sage worksheet that fits Bishop's ten points by gradient descent and by scaled conjugate gradient."""

from harness.studies.curve_fit import fits, overfitting, race, sizes
from harness.studies.study import Study

STUDY = Study(
    "Curve fitting: gradient descent and scaled conjugate gradient",
    [
        "The source is a Sage worksheet, in Japanese, that trains a small network on the ten noisy points "
        "of sin 2πx in Bishop's Pattern Recognition and Machine Learning (PRML), by sequential gradient "
        "descent (SGD) and by Møller's scaled conjugate gradient (SCG).",
        "As there, the network has one layer of tanh units and a linear output, the points are unscaled and "
        f"in order, the weights start from N(0, {fits.SMALL}²), and SCG is the worksheet's variant. Seeds "
        "change only the starting weights. The worksheet's code applies tanh twice in the hidden units' "
        "derivative. That fault is not copied: the gradient here is the true one.",
        "E is half the sum of squared errors on the ten points. The distance of a fitted curve is its root "
        "mean square difference from sin 2πx over [0, 1]. A curve is near the sine if its distance is less "
        "than that of the points themselves.",
    ],
    [fits.SCG_SWEEP, race.SGD_SWEEP, race.FLOPS_SWEEP],
    [race.analyse, sizes.analyse, overfitting.analyse],
)
