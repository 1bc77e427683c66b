"""What a command inherits from its caller, as it is at the time of the call."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from ctxkeep import checks
from ctxkeep.common.errors import BadInput

_COERCED = (b"C.UTF-8", b"C.utf8", b"UTF-8")  # what Python sets LC_CTYPE to in the C locale
_LC_CTYPE_AT_IMPORT = os.environ.get("LC_CTYPE")


def environment(env: Mapping[str, str] | None) -> dict[bytes, bytes]:
    """The given variables, or else this process's, as the OS takes them."""
    if sys.platform != "win32" and env is None:
        variables = dict(os.environb)
        locale = variables.get(b"LC_CTYPE")
        if locale in _COERCED and sys.flags.utf8_mode and locale.decode() == _LC_CTYPE_AT_IMPORT:
            del variables[b"LC_CTYPE"]
            variables |= _lc_ctype_at_start()
        return variables
    given = os.environ if env is None else env
    if not isinstance(given, Mapping):
        raise BadInput(f"env must be a mapping, not {type(env).__name__}")
    return {
        checks.native("env", name): checks.native(f"env[{name!r}]", v) for name, v in given.items()
    }


def umask() -> int:
    """This process's umask. Only Linux tells it without setting it for a moment."""
    if sys.platform == "linux":
        with suppress(OSError, ValueError), open("/proc/self/status", "rb", buffering=0) as status:
            return int(status.read(128).partition(b"\nUmask:")[2].partition(b"\n")[0], 8)
    os.umask(current := os.umask(0o077))
    return current


@cache
def _lc_ctype_at_start() -> dict[bytes, bytes]:
    import psutil

    value = psutil.Process().environ().get("LC_CTYPE")
    return {} if value is None else {b"LC_CTYPE": os.fsencode(value)}
