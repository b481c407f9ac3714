"""What a function's bytecode refers to."""

import dis
import itertools
import re
import types
from collections.abc import Iterator

READERS = frozenset(
    {"load", "loadtxt", "genfromtxt", "fromfile", "fromregex", "memmap", "open_memmap", "loadmat", "loadarff"}
    | {f"read_{kind}" for kind in ("csv", "table", "parquet", "feather", "excel", "json", "pickle", "hdf")}
    | {
        "read_fwf",
        "read_sql",
        "read_text",
        "read_bytes",
        "imread",
        "mmread",
        "load_npz",
        "load_svmlight_file",
    }
    | {"open", "File", "FileIO", "ZipFile", "GzipFile", "ConfigParser", "connect", "urlopen"}
    | {"listdir", "scandir", "iterdir", "glob", "rglob", "check_output", "environ", "getenv", "argv"}
    | {"import_module", "run_path", "exec_module", "CDLL", "LoadLibrary", "load_library"}
)
"""The names of library functions and values that bring in something from outside the program."""
_BUILT_IN_READERS = frozenset({"eval", "exec", "globals", "__import__", "open"})
_WRITING_MODE = re.compile("[wax][bt]?")
_FILLERS = ("EXTENDED_ARG", "PUSH_NULL")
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


def _start(step: dis.Instruction) -> tuple[int, int]:
    place = step.positions
    return (place and place.lineno) or 0, (place and place.col_offset) or 0


def _opens_to_write(steps: list[dis.Instruction]) -> bool:
    """Whether the call of the `open` that the first step loads has a mode for writing among its arguments."""
    arguments = itertools.takewhile(lambda step: _start(step) > _start(steps[0]), steps[1:])
    texts = (step.argval for step in arguments if step.opname == "LOAD_CONST")
    return any(isinstance(text, str) and _WRITING_MODE.fullmatch(text) for text in texts)


def outside_reads(code: types.CodeType) -> Iterator[str]:
    """The names through which it reads a file or the environment, or finds code by a computed name."""
    for each in nested(code):
        steps = [step for step in dis.get_instructions(each) if step.opname not in _FILLERS]
        for at, step in enumerate(steps):
            is_own_method = steps[at - 1].argval == "self"  # its code is looked into like any other
            is_reader = (step.opname in _GLOBAL and step.argval in _BUILT_IN_READERS) or (
                step.opname in _ATTRIBUTE and step.argval in READERS and not is_own_method
            )
            if is_reader and not (step.argval == "open" and _opens_to_write(steps[at:])):
                yield step.argval
