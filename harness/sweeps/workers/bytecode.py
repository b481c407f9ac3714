"""What a function's bytecode refers to."""

import dis
import itertools
import re
import types
from collections.abc import Iterator

READERS = frozenset(
    {"loadtxt", "genfromtxt", "fromfile", "memmap", "loadmat", "loadarff", "imread", "load_npz"}
    | {f"read_{kind}" for kind in ("csv", "table", "parquet", "feather", "excel", "json", "pickle", "hdf")}
    | {"read_text", "read_bytes", "load_svmlight_file", "urlopen", "environ", "getenv", "argv"}
    | {"import_module", "CDLL", "LoadLibrary", "load_library"}
)
"""The names of library functions and values that bring in something from outside the program."""
_BUILT_IN_READERS = frozenset({"eval", "exec", "globals", "__import__"})
_LOADERS = frozenset({"np", "numpy", "json", "pickle", "tomllib", "yaml", "joblib", "torch"})
_WRITING_MODE = re.compile("[wax][bt]?")
_GLOBAL, _ATTRIBUTE = ("LOAD_GLOBAL", "LOAD_NAME"), ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")


def nested(code: types.CodeType) -> Iterator[types.CodeType]:
    """The code, and that of all the functions and comprehensions within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested(constant)


def _operands(code: types.CodeType, operations: tuple[str, ...]) -> list[str]:
    steps = itertools.chain.from_iterable(map(dis.get_instructions, nested(code)))
    return sorted({step.argval for step in steps if step.opname in operations})


def global_names(code: types.CodeType) -> list[str]:
    """The global variables that it reads."""
    return _operands(code, _GLOBAL)


def attribute_names(code: types.CodeType) -> list[str]:
    """The attributes that it reads, of anything."""
    return _operands(code, _ATTRIBUTE)


def imported_modules(code: types.CodeType) -> list[str]:
    """The modules that it imports as it runs."""
    return [name for name in _operands(code, ("IMPORT_NAME",)) if name]


def _line(step: dis.Instruction) -> int | None:
    return step.positions and step.positions.lineno


def outside_reads(code: types.CodeType) -> Iterator[str]:
    """The names through which it reads a file or the environment, or finds code by a computed name."""
    for each in nested(code):
        steps = list(dis.get_instructions(each))
        modes = (step for step in steps if step.opname == "LOAD_CONST" and isinstance(step.argval, str))
        writing = {_line(step) for step in modes if _WRITING_MODE.fullmatch(step.argval)}
        for before, step in itertools.pairwise(steps):
            name, is_global = step.argval, step.opname in _GLOBAL
            if (is_global or step.opname in _ATTRIBUTE) and (
                name in (_BUILT_IN_READERS if is_global else READERS)
                or (name == "load" and not is_global and str(before.argval) in _LOADERS)
                or (name == "open" and _line(step) not in writing)
            ):
                yield name
