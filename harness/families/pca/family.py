"""The family of principal component analysis."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from algorithms.contract import Rule
from harness.description import Description, Picture, Size
from harness.families.family import Checks, Family
from harness.families.pca.catalogue.gaussian import Spiked
from harness.families.pca.fit import fit_pca
from harness.families.pca.task import is_ordered


def _checks(rule: Rule) -> Checks:
    return Checks(
        easy=[Spiked(n=12, components=3, samples=500, noise=0.2)],
        sized=[Spiked(n=n, components=m, samples=300) for n, m in ((20, 3), (48, 12), (303, 5))],
        remark=_remark,
    )


def _remark(row: Mapping[str, Any]) -> str:
    if row["eigenvalue_error"] <= Checks.learned:
        return ""
    return (
        "It found the subspace, but not each component. If its rows are not meant to be the eigenvectors in "
        "order, set `ordered = False`."
    )


FAMILY = Family(
    name="pca",
    title="PCA",
    error="subspace_error",
    other_errors=("weight_error", "eigenvalue_error", "variance_gap", "captured_variance"),
    higher_is_better=("captured_variance",),
    sizes=(*Description.sizes, Size("components", "components", "components")),
    method="The error of a PCA rule is the mean sin² of the principal angles between the learned and true "
    "subspaces. On a stream that changes, the tracking error is its mean over the samples.",
    reference_label="exact PCA of the samples so far",
    pictures=(Picture("images", "learned", "true", "Components from one seed.", "true components"),),
    notes={
        "ritz": "Rules that learn only a subspace ({rules}) are shown and scored per component by the Ritz "
        "vectors of their span, which are found off the clock."
    },
    checks=_checks,
    fit=fit_pca,
    rule_columns=lambda rule: {"ritz": not is_ordered(rule)},
    template=Path(__file__).with_name("template.txt").read_text(encoding="utf-8"),
    rivals="-a sanger -a ccipca -p digits",
)
