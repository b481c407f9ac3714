"""What statistics and reports need to know of a family of problems. It is stored with the runs."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from harness.columns import RESERVED


@dataclass(frozen=True)
class Size:
    """A parameter of problems that sets a size, its name on an axis, and the column of `runs` with it."""

    key: str
    label: str
    column: str


@dataclass(frozen=True)
class Picture:
    """A figure of the array `name` in `Scores.pictures`, drawn for each rule beside the array `reference`.

    For "images" both are stacks of images. For "curves" both have the columns x and y, and the reference
    is drawn as points.
    """

    kind: Literal["images", "curves"]
    name: str
    reference: str
    caption: str = ""
    reference_label: str = "truth"


@dataclass(frozen=True, kw_only=True)
class Description:
    """The plain data of a family."""

    name: str
    error: str
    """The column of the main error, which targets and the column `error` refer to."""
    title: str = ""
    """A heading in reports; by default the name."""
    error_label: str = ""
    """The main error in words; by default its column, with spaces."""
    other_errors: Sequence[str] = ()
    """The other columns that its tasks score."""
    higher_is_better: Sequence[str] = ()
    """Those of the other columns in which more is better."""
    test_errors: Sequence[str] = ()
    """Those that are scored on held-out rows. Reports give a verdict on the first, ahead of the costs."""
    validation_error: str = ""
    """The one whose best checkpoint is where `test_errors` are read; with none, it is the last."""
    negligible_error: float = 0.0
    """Test errors count as equal under this, or under a thousandth of the target if that is less."""
    sizes: Sequence[Size] = (Size("n", "inputs, n", "n"), Size("samples", "samples in an epoch", "rows"))
    target_factors: Sequence[float] = (100.0, 10.0, 1.0, 0.1)
    """The multiples of a problem's target at which reports give success and cost."""
    method: str = ""
    """A sentence that defines the main error, for the report's method."""
    reference_label: str = "reference"
    """What the column `reference_error` is, where a task scores one. Reports draw it beside the rules."""
    pictures: Sequence[Picture] = ()
    notes: Mapping[str, str] = field(default_factory=dict)
    """For a true-or-false column of `runs`, what a report says of the `{rules}` for which it is true."""

    def __post_init__(self) -> None:
        if isinstance(self.other_errors, str):
            object.__setattr__(self, "other_errors", [self.other_errors])
        if isinstance(self.test_errors, str):
            object.__setattr__(self, "test_errors", [self.test_errors])
        for name in {*self.test_errors, self.validation_error} - {"", *self.errors}:
            raise ValueError(f"'{name}' is not among the family's errors. Add it to other_errors.")
        for name in (self.name, *self.errors):
            if not isinstance(name, str) or not name.isidentifier():
                raise ValueError(f"A family and its errors are named by letters, digits and _, not {name!r}.")
        for name in RESERVED.intersection(self.errors) - {"error"}:
            raise ValueError(f"'{name}' is already a column of the results. Give the error another name.")
        if not len(self.target_factors) or not all(0 < each < float("inf") for each in self.target_factors):
            raise ValueError(f"target_factors must be positive numbers, not {self.target_factors!r}.")
        object.__setattr__(self, "title", self.title or self.name)
        object.__setattr__(self, "error_label", self.error_label or self.error.replace("_", " "))

    @property
    def errors(self) -> tuple[str, ...]:
        """The error columns, the main one first."""
        return self.error, *self.other_errors

    def to_json(self) -> dict[str, Any]:
        """The fields of a `Description`, as JSON can hold them."""
        values = {each.name: getattr(self, each.name) for each in dataclasses.fields(Description)}
        return dataclasses.asdict(Description(**values))

    @staticmethod
    def from_json(values: Mapping[str, Any]) -> "Description":
        """The inverse of `to_json`."""
        sizes = [Size(**each) for each in values["sizes"]]
        pictures = [Picture(**each) for each in values["pictures"]]
        return Description(**{**values, "sizes": sizes, "pictures": pictures})
