"""Which source files go into a module, and where in a user's source an error arose."""

import ast
import functools
import hashlib
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path

Files = dict[str, tuple[Path, bytes]]
"""Modules' files and sources, by name."""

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


def locate(name: str, roots: Iterable[Path]) -> Path | None:
    """The source file of the named module under the first root that has one."""
    stems = (root.joinpath(*name.split(".")) for root in roots)
    files = (file for stem in stems for file in (stem / "__init__.py", stem.parent / f"{stem.name}.py"))
    return next(filter(Path.is_file, files), None)


def user_roots() -> list[Path]:
    """The folders on the import path that hold a user's own files."""
    return list(filter(is_users, (Path(entry).resolve() for entry in sys.path)))


def source_files(name: str, path: Path) -> Files:
    """The file and source of a module and of all that it imports, however indirectly, by name.

    Imports are followed into learnbench, a user's own files and the module's own package, but not
    into other libraries.
    """
    package = name.partition(".")[0]
    home = path.parents[min(name.count(".") + (path.stem == "__init__"), len(path.parents) - 1)]
    elsewhere = user_roots() if is_users(path) else []

    def roots(module: str) -> list[Path]:
        top = module.partition(".")[0]
        if is_own(module) or is_own(package):
            return [_OWN_ROOT] * is_own(module)
        is_near = is_users(path) or top == package or (home / f"{top}.py").is_file()
        return [home] * is_near + elsewhere

    found = {name: (path, path.read_bytes())}
    pending = [name]
    while pending:
        importer = pending.pop()
        file, source = found[importer]
        parents = importer.split(".")[: None if file.stem == "__init__" else -1]
        wanted = [] if is_own(importer) else [".".join(parents), ".".join(parents[:-1])]
        for level, imported in _imports(source):
            prefix = parents[: len(parents) - level + 1] if level else []
            wanted.append(".".join(filter(None, [*prefix, *imported.split(".")])))
        for module in filter(None, wanted):
            # A plug-in's `import harness` only registers it, and is no part of what it computes.
            if module not in found and module != "harness" and (located := locate(module, roots(module))):
                found[module] = (located, located.read_bytes())
                pending.append(module)
    return found


def digest(files: Files) -> str:
    """A hash of the sources alone, wherever they lie."""
    parts = sorted(hashlib.sha256(source).digest() for _, source in files.values())
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def source_hash(file: str) -> str:
    """A hash of all the source that goes into one of learnbench's own files."""
    name = ".".join(Path(file).relative_to(_OWN_ROOT).with_suffix("").parts)
    return digest(source_files(name.removesuffix(".__init__"), Path(file)))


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
        text = " ".join(line for line in lines[:2] if not line.lstrip().startswith(("File ", "During: ")))
    places = [place for place in places if not place[0].startswith("<frozen")]
    users = [place for place in places if is_users(place[0]) and Path(place[0]).stem != "learnbench"]
    where = " ({}, line {})".format(*(users or places)[-1]) if places else ""
    return f"{type(error).__name__}: {' '.join(text.split())}{where}"
