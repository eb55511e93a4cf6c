"""Ctrl-C in a test, wherever the tests run."""

import signal
from contextlib import contextmanager


@contextmanager
def interruptible():
    """A shell starts a background job with SIGINT ignored, and Python then leaves it so."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
