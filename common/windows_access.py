"""Sets who may use a file, on Windows."""

import ctypes
import sys
from functools import cache
from pathlib import Path

assert sys.platform == "win32"

_security, _kernel = ctypes.windll.advapi32, ctypes.windll.kernel32
_PROCESS_TOKEN = ctypes.c_void_p(-4)
_TOKEN_USER, _ACCESS_LIST = 1, 4


def restrict_to_user(path: Path) -> None:
    """Let only this user and SYSTEM use a file or folder.

    The user is named, since the owner of what an elevated process makes is the administrators.
    """
    rules, descriptor = f"D:P(A;OICI;FA;;;{_user()})(A;OICI;FA;;;SY)", ctypes.c_void_p()
    parse = _security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    _check(parse(rules, 1, ctypes.byref(descriptor), None))
    try:
        _check(_security.SetFileSecurityW(str(path), _ACCESS_LIST, descriptor))
    finally:
        _kernel.LocalFree(descriptor)


@cache
def _user() -> str:
    """The security identifier of this process's user."""
    found, size, text = ctypes.create_string_buffer(256), ctypes.c_ulong(), ctypes.c_wchar_p()
    ask = _security.GetTokenInformation
    _check(ask(_PROCESS_TOKEN, _TOKEN_USER, found, len(found), ctypes.byref(size)))
    _check(_security.ConvertSidToStringSidW(ctypes.c_void_p.from_buffer(found), ctypes.byref(text)))
    return str(text.value)


def _check(succeeded: int) -> None:
    if not succeeded:
        raise ctypes.WinError()
