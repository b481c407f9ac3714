"""Imports point only down the layers of docs/architecture.md, and only `families` tells families apart."""

import ast
import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest

from harness.families.family import PACKAGES, built_in

ROOT = Path(__file__).parents[1]
LAYERS = [  # from the top; any other module directly in `harness` is a leaf
    ["__main__", "cli", "studies", "conformance", "tracking", "suites"],
    ["reports"],
    ["sweeps"],
    ["statistics"],
    ["plugins"],
    ["families"],
    ["measuring", "datafiles"],
]
LEAF, ALGORITHMS = len(LAYERS), len(LAYERS) + 1
MAY_NAME_FAMILIES = ("families", "studies", "suites")
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("algorithms", "harness")
    for path in (ROOT / package).rglob("*.py")
}
TREES = {module: ast.parse(path.read_bytes()) for module, path in FILES.items()}


def imports(module, tree):
    """The project's modules that are imported anywhere in the tree: in functions and for types too."""
    package = module.split(".")[: None if FILES[module].stem == "__init__" else -1]
    found = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) - node.level + 1] if node.level else []
            source = ".".join(filter(None, [*above, node.module]))
            found |= {name if (name := f"{source}.{each.name}") in FILES else source for each in node.names}
    return found & FILES.keys()


GRAPH = {module: imports(module, tree) for module, tree in TREES.items()}


def part(module):
    return module.split(".")[1]


def depth(module):
    if module.startswith("algorithms"):
        return ALGORITHMS
    if module == "harness":
        return -1
    for number, names in enumerate(LAYERS):
        if part(module) in names:
            return number
    assert FILES[module].parent == ROOT / "harness", f"{module} is in no layer"
    return LEAF


def test_the_walk_sees_imports_of_every_kind():
    source = "import harness\ndef f():\n    from . import page\n    from ..statistics.means import paired"
    found = imports("harness.reports.report", ast.parse(source))
    assert found == {"harness", "harness.reports.page", "harness.statistics.means"}


def test_no_import_points_up_or_goes_through_the_package():
    assert [(user, used) for user in GRAPH for used in GRAPH[user] if depth(used) < depth(user)] == []


def test_no_imports_run_in_a_circle():
    assert set(graphlib.TopologicalSorter(GRAPH).static_order()) == set(FILES)


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for module, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(module)
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}


def test_only_families_tells_one_family_from_another():
    names = {word for each in built_in().values() for word in (each.name, each.title, each.error)}
    faults = []
    for module, tree in TREES.items():
        if not module.startswith("harness.") or part(module) in MAY_NAME_FAMILIES:
            continue
        faults += [(module, used) for used in GRAPH[module] if used.startswith(PACKAGES)]
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and node.value in names:
                faults.append((module, node.value))
            if isinstance(node, ast.alias) and re.fullmatch("(PCA|Network)Rule|Hebbian", node.name):
                faults.append((module, node.name))
    assert faults == []


DOCUMENTED_NUMBA = re.compile(
    r"numba(\.(?!core$|np$)(__version__|[a-z]\w*))?"
    r"|numba(\.core)?\.(config|errors|event|extending|typed|types)(\.[A-Za-z]\w*)*"
)
PRIVATE_TO_NUMBA = {"_cache", "_getvalue", "_nrt", "_rebuild", "_reduce", "make_array", "targetoptions"}


def numba_internals(tree):
    """The dotted names, attributes and options in the tree that Numba does not document."""
    dotted, words = set(), set()
    inner = {node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            dotted |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            dotted |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Attribute) and node not in inner:
            dotted.add(ast.unparse(node))
        words |= {getattr(node, "attr", None), getattr(node, "arg", None)}
    numbas = {name for name in dotted if re.fullmatch(r"numba(\.\w+)*", name)}
    return {name for name in numbas if not DOCUMENTED_NUMBA.fullmatch(name)} | (words & PRIVATE_TO_NUMBA)


def test_the_search_for_numbas_internals_sees_each_kind():
    source = "from numba.core import cgutils, types\nimport numba.np.arrayobj\n"
    source += "numba.njit(f, _nrt=False)._cache = numba.core.caching.NullCache(numba.config.CACHE_DIR)"
    assert numba_internals(ast.parse(source)) == {
        "numba.core.cgutils",
        "numba.np.arrayobj",
        "numba.core.caching.NullCache",
        "_nrt",
        "_cache",
    }


@pytest.mark.slow
def test_one_module_uses_numbas_internals():
    users = {module for module, tree in TREES.items() if numba_internals(tree)}
    assert users == {"algorithms.kernels.numba_internals"}
