"""Ctrl-C ends any command with status 130 and no traceback."""

import _thread
import atexit
import signal
import sys

_RETRY_SECONDS = 0.01
"""Long enough to be out of the callback that dropped an interrupt."""


class QuietInterrupts:
    """Once Ctrl-C is pressed, however the block ends, the process exits with status 130.

    Catching KeyboardInterrupt is not enough. A library that is being imported may print it or raise another
    error in its place, and Python drops it in a callback from C or a finaliser.
    """

    def __enter__(self) -> None:
        self._pressed = False
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
            signal.signal(signal.SIGINT, self._interrupt)

    def __exit__(self, *_: object) -> None:
        atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)  # the last registered runs first
        if self._pressed:
            sys.exit(130)

    def _interrupt(self, *_: object) -> None:
        self._pressed = True
        sys.excepthook = lambda *_: None
        sys.unraisablehook = _interrupt_again
        raise KeyboardInterrupt


def _interrupt_again(dropped: "sys.UnraisableHookArgs") -> None:
    import threading

    if dropped.exc_type is KeyboardInterrupt:
        later = threading.Timer(_RETRY_SECONDS, _thread.interrupt_main)
        later.daemon = True
        later.start()
