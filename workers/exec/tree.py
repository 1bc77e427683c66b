"""A command and all that it starts, as this operating system contains them."""

import sys

if sys.platform == "win32":
    from ctxkeep.workers.exec.tree_windows import WindowsTree as Tree
else:
    from ctxkeep.workers.exec.tree_posix import PosixTree as Tree

__all__ = ["Tree"]
