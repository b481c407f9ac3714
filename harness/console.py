"""Text for the user's terminal: streams that take any character, and commands quoted for the user's shell."""

import codecs
import contextlib
import io
import re
import shlex
import sys
import unicodedata
from collections.abc import Iterable

_PLAIN = {"∞": "inf", "×": "x", "–": "-", "—": "-", "−": "-", "≥": ">=", "≤": "<=", "±": "+-", "≈": "~"}
_PLAIN |= {"µ": "u", "μ": "u", "…": "...", "·": ".", "→": "->", "’": "'", "†": "+", "‡": "#"}
_POSIX_SHELLS = ("bash", "zsh", "sh")
_POWERSHELLS = ("pwsh", "powershell")


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = "".join(_PLAIN.get(character, character) for character in error.object[error.start : error.end])
    return unicodedata.normalize("NFKC", text).encode("ascii", "backslashreplace").decode(), error.end


def allow_any_character() -> None:
    """Have standard output and error spell out in ASCII what their encodings lack."""
    codecs.register_error("learnbench", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="learnbench")


def command_text(words: Iterable[object], shell: str | None = None) -> str:
    """The words as one command for the named shell, by default the one that started this process."""
    shell = shell or _users_shell()
    return " ".join(_quote(str(word), shell) for word in words)


def _users_shell() -> str:
    if sys.platform != "win32":
        return "sh"
    import shellingham

    with contextlib.suppress(OSError):
        if (name := shellingham.detect_shell()[0]) in (*_POWERSHELLS, *_POSIX_SHELLS):
            return name
    return "cmd"


def _quote(word: str, shell: str) -> str:
    if shell in _POSIX_SHELLS:
        return shlex.quote(word)
    if re.fullmatch(r"[\w.\\/:][\w.\\/:-]*|--?[\w-]+", word):
        return word
    if shell == "cmd":
        # A backslash is special only before a quote. %NAME% is expanded even in quotes, but %"NAME"% is not.
        parts = (re.sub(r'(\\+)(?="|\Z)', r"\1\1", part).replace('"', '""') for part in word.split("%"))
        return "%".join(f'"{part}"' for part in parts)
    if shell == "powershell":  # before version 7, it hands a program double quotes unescaped
        word = re.sub(r'(\\*)"', r'\1\1\\"', word)
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"
