"""Which source files go into a module, and where in a user's source an error arose."""

import ast
import functools
import hashlib
import itertools
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path

Files = dict[str, tuple[Path, bytes]]
"""Modules' files and sources, by name."""

_OWN_PACKAGES = ("algorithms", "harness")
_OWN_ROOT = Path(__file__).parent.parent
_LIBRARIES = {
    *(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "platstdlib")),
    Path(os.__file__).resolve().parent,
    *(Path(__file__).resolve().parent.with_name(package) for package in _OWN_PACKAGES),
}
_PLAIN_IMPORT = re.compile(rb"\n *((?:from [\w.]+ )?import (?:\([\w,\s]*\)|[\w., ]+))(?=\r?\n)")
_FOR_TYPES_ONLY = re.compile(rb"\nif TYPE_CHECKING:(?:\r?\n(?: .*)?(?=\r?\n))+")
LARGE_PACKAGE = 200
"""A package with more files of code than this is hashed whole, and its imports are not followed."""


def is_own(module: str) -> bool:
    """Whether the named module is part of learnbench."""
    return module.partition(".")[0] in _OWN_PACKAGES


@functools.cache
def is_users(path: str | Path) -> bool:
    """Whether a file is a user's own: not learnbench's, nor an installed or standard library's."""
    if not path or str(path).startswith("<"):  # code with no file
        return True
    path = Path(os.path.realpath(path))
    if {"site-packages", "dist-packages"} & set(path.parts) or any(map(path.is_relative_to, _LIBRARIES)):
        return False
    return not any(each.name in _installed_in(each.parent) for each in (path, *path.parents))


@functools.cache
def _installed_in(folder: Path) -> set[str]:
    """The files and folders that an installer has put here, as `pip install --target` does."""
    records = (record.read_text(errors="replace") for record in folder.glob("*.dist-info/RECORD"))
    return {name for record in records for name in re.findall(r"^[^/,\n]+", record, re.MULTILINE)}


def package_files(folder: Path) -> Iterator[Path]:
    """A package's source files and compiled modules."""
    for parent, children, names in os.walk(folder):
        code = [Path(parent, name) for name in names if name.endswith((".py", ".so", ".pyd"))]
        if not code and len(names) > LARGE_PACKAGE:  # a folder of data
            children.clear()
        yield from code


@functools.cache
def _is_large(folder: Path) -> bool:
    return any(itertools.islice(package_files(folder), LARGE_PACKAGE, None))


def import_root(name: str, path: Path) -> Path:
    """The folder from which the named module, in that file, is imported."""
    return path.parents[min(name.count(".") + (path.stem == "__init__"), len(path.parents) - 1)]


def in_large_package(name: str, path: Path) -> bool:
    """Whether a user's module is part of a package that is too large to follow file by file."""
    is_in_package = "." in name or path.stem == "__init__"
    return is_in_package and is_users(path) and _is_large(import_root(name, path) / name.partition(".")[0])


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


def _wanted(importer: str, file: Path, source: bytes) -> Iterator[str]:
    """The full names of all that a module may import, and of the packages that it is in."""
    parents = importer.split(".")[: None if file.stem == "__init__" else -1]
    if not is_own(importer):
        yield from (".".join(parents), ".".join(parents[:-1]))
    for level, imported in _imports(source):
        prefix = parents[: len(parents) - level + 1] if level else []
        yield ".".join(filter(None, [*prefix, *imported.split(".")]))


def _import_statements(source: bytes) -> bytes:
    """The source cut down to its imports, which is far quicker to parse; or whole, unless all are plain."""
    pieces = _PLAIN_IMPORT.split(_FOR_TYPES_ONLY.sub(b"", b"\n" + source))
    is_plain = not re.search(rb"import\b", b"\n".join(pieces[::2]))
    return b"\n".join(pieces[1::2]) if is_plain else source


@functools.cache
def _own_imports(importer: str, file: Path, source: bytes) -> list[tuple[str, Path]]:
    """The modules of learnbench, with their files, that one of its own imports."""
    names = dict.fromkeys(_wanted(importer, file, _import_statements(source)))
    return [(name, found) for name in names if is_own(name) and (found := _own_file(name))]


@functools.cache
def _own_file(name: str) -> Path | None:
    """A plug-in's `import harness` only registers it, and is no part of what it computes."""
    return None if name == "harness" else locate(name, [_OWN_ROOT])


def source_files(name: str, path: Path) -> Files:
    """The file and source of a module and of all that it imports, however indirectly, by name.

    Imports are followed into learnbench, a user's own files and the module's own package, but not
    into other libraries or a user's large packages.
    """
    package = name.partition(".")[0]
    home = import_root(name, path)
    elsewhere = user_roots() if not is_own(name) and is_users(path) else []

    tried = {name, ""}

    def imports(importer: str, file: Path, source: bytes) -> Iterator[tuple[str, Path]]:
        for module in itertools.filterfalse(tried.__contains__, _wanted(importer, file, source)):
            tried.add(module)
            top = module.partition(".")[0]
            is_near = is_users(path) or top == package or (home / f"{top}.py").is_file()
            located = _own_file(module) if is_own(module) else locate(module, [home] * is_near + elsewhere)
            if located and not in_large_package(module, located):
                yield module, located

    found, pending = {name: (path, path.read_bytes())}, [name]
    while pending:
        importer = pending.pop()
        for module, located in (_own_imports if is_own(importer) else imports)(importer, *found[importer]):
            if module not in found:
                found[module] = (located, located.read_bytes())
                pending.append(module)
    return found


def imported_packages(files: Files) -> set[str]:
    """The top-level names that these files import, apart from one another."""
    names = (name for _, source in files.values() for level, name in _imports(source) if not level)
    return {name.partition(".")[0] for name in names} - {name.partition(".")[0] for name in files}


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
