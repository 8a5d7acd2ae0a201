"""How a worker process shares the interpreter among its threads, and how much memory it keeps."""

import ctypes
import os
import platform
import sys
from types import ModuleType

from django.core import signals

# A tool call takes the interpreter back after each read, write and query. While a page is being
# made, each of those would wait Python's usual 5 ms.
SWITCH_SECONDS = 0.0005
M_ARENA_MAX = -8  # From glibc's malloc.h.

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune() -> None:
    """Call it before the process sets Django up or starts threads."""
    # Ninja takes one of Django's own signals from here, and would load all its test tools for it.
    sys.modules.setdefault("django.test.signals", signals)
    sys.setswitchinterval(SWITCH_SECONDS)
    _load_aiohttp_lean()
    _leave_out_price_updates()
    if _glibc:
        # Each request has a thread, and glibc would give each a heap that stays at its largest.
        _glibc.mallopt(M_ARENA_MAX, 1)


def release_memory() -> None:
    """Hands freed memory back to the system. glibc does that only for the end of its heap."""
    if _glibc:
        _glibc.malloc_trim(0)


def _load_aiohttp_lean() -> None:
    """Saves 3 MB: a C++ runtime, and its copy of the root certificates. We pass our own."""
    lean = {"SSL_CERT_FILE": os.devnull, "FROZENLIST_NO_EXTENSIONS": "1"}
    before = {name: os.environ[name] for name in lean if name in os.environ}
    os.environ.update(lean)
    import aiohttp  # noqa: F401

    for name in lean:
        del os.environ[name]
    os.environ.update(before)


def _leave_out_price_updates() -> None:
    """Saves 2 MB: genai-prices would load an HTTP client to fetch prices, which we never do."""
    absent = ModuleType("genai_prices.update_prices")
    vars(absent).update(__file__=None, __path__=[], __getattr__=lambda name: None)
    sys.modules.setdefault(absent.__name__, absent)
