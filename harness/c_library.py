"""The C library, for its floating-point flags and modes."""

import ctypes
import sys

C_LIBRARY = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
