"""Reading a user's code from the commit under test, and never from the working tree."""

import os
import sys
from pathlib import Path

from algorithms.sources import is_users


class Checkout:
    """The commit that asv has checked out. With `-E existing` there is none, and this is the working tree."""

    def __init__(self, root: Path, environment: str | None = None) -> None:
        self.root = root.resolve()
        self.folder = Path(environment, "project").resolve() if environment else self.root

    def path(self, file: str | Path) -> Path:
        """Where to read a file. One outside the repository is read as it stands."""
        path = Path(os.path.normpath(self.root / file))
        path = path if path.is_relative_to(self.root) else path.resolve()
        return self.folder / path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def import_first(self) -> None:
        """Put the commit's packages ahead of any installed copy of them, editable or not."""
        entries = [Path(each).resolve() for each in sys.path]
        inside = [self.path(each) for each in entries if each.is_relative_to(self.root) and is_users(each)]
        sys.path[:0] = [str(each) for each in (*inside, self.folder / "src", self.folder) if each.is_dir()]

    def check_imports(self, benchmarks: Path) -> None:
        """Refuse code from the working tree, since a change to it would pass unseen."""
        for module in list(sys.modules.values()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if not isinstance(file, str) or not (path := Path(file)).is_absolute():
                continue
            is_expected = path.is_relative_to(self.folder) or path.is_relative_to(benchmarks)
            if path.is_relative_to(self.root) and not is_expected and is_users(path):
                raise ValueError(
                    f"'{path}' was imported from the working tree, not from the commit under test. "
                    "Commit it, and import it by a path that is relative to the plug-in."
                )
