"""Which source files go into a module, and where in a user's source an error arose."""

import ast
import functools
import hashlib
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path

_OWN_PACKAGES = ("algorithms", "harness")
_OWN_ROOT = Path(__file__).parent.parent
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def is_own(module: str) -> bool:
    """Whether the named module is part of learnbench."""
    return module.partition(".")[0] in _OWN_PACKAGES


def is_users(path: str | Path) -> bool:
    """Whether a file is a user's own: not learnbench's, nor an installed or standard library's."""
    path = Path(path)
    libraries = (_STANDARD_LIBRARY, *(_OWN_ROOT / package for package in _OWN_PACKAGES))
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not any(map(path.is_relative_to, libraries))


@functools.cache
def _imports(source: bytes) -> list[tuple[int, str]]:
    """The (relative level, dotted name) of all that the source may import."""
    found = []
    statements: list[ast.AST] = [ast.parse(source)]
    while statements:
        node = statements.pop()
        if isinstance(node, ast.Import):
            found += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = node.module or ""
            found += [(node.level, module), *((node.level, f"{module}.{each.name}") for each in node.names)]
        elif not (isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"):
            statements += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
    return found


def _imported_files(path: Path, source: bytes, roots: list[Path]) -> Iterator[Path]:
    for level, name in _imports(source):
        places = [path.parents[level - 1]] if level else [_OWN_ROOT] if is_own(name) else roots
        for place in places:
            stem = place.joinpath(*name.split("."))
            yield from filter(Path.is_file, (stem.parent / f"{stem.name}.py", stem / "__init__.py"))


def source_hash(path: str | Path) -> str:
    """A hash of a file and of all that it imports, however indirectly, from its user's files or ours."""
    path = Path(path)
    roots = [path.parent, *filter(is_users, (Path(entry).resolve() for entry in sys.path))]
    if not is_users(path.parent):
        roots = []  # ours, or an installed plug-in's, whose package `fingerprint` covers
    sources: dict[Path, bytes] = {}
    pending = [path]
    while pending:
        file = pending.pop()
        if file not in sources:
            sources[file] = file.read_bytes()
            pending += _imported_files(file, sources[file], roots)
    digests = sorted(hashlib.sha256(source).digest() for source in sources.values())
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def explain(error: BaseException) -> str:
    """An error in one line, with the file and line of the user's code that caused it."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    frames = traceback.extract_tb(error.__traceback__)
    places = [(frame.filename, frame.lineno) for frame in frames]
    if isinstance(error, SyntaxError):
        text = error.msg
        places.append((error.filename or "", error.lineno))
    elif type(error).__module__.startswith("numba"):  # it names the line in its text, outermost last
        places += re.findall(r'File "(.+)", line (\d+)', text)[::-1]
        lines = [line for line in text.splitlines() if line.strip() and not line.startswith("Failed in")]
        text = " ".join(lines[:2])
    places = [place for place in places if not place[0].startswith("<frozen")]
    users = [place for place in places if is_users(place[0]) and Path(place[0]).stem != "learnbench"]
    where = " ({}, line {})".format(*(users or places)[-1]) if places else ""
    return f"{type(error).__name__}: {' '.join(text.split())}{where}"
