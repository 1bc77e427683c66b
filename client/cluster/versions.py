"""Decides whether a running broker of another release can be used, and asks one to make way."""

from contextlib import closing

from ctxkeep.common import RELEASE
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import Error, Unavailable
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.transport.folder import Address, ClusterFolder
from ctxkeep.common.wire.control import Down
from ctxkeep.common.wire.envelope import PROTOCOL


def is_usable(folder: ClusterFolder, address: Address, deadline: Deadline) -> bool:
    """Whether to connect to this broker. Raises Unavailable if it can be neither used nor replaced.

    An older one is asked to exit. If it is busy, it is used as long as it speaks our protocol.
    """
    if (address.protocol, address.release) == (PROTOCOL, RELEASE):
        return True
    if address.process() is None:
        return False
    older = (address.protocol, _numbers(address.release)) < (PROTOCOL, _numbers(RELEASE))
    if older and ask_to_exit(folder, deadline.at_most(2), only_if_idle=True):
        return False
    if address.protocol != PROTOCOL:
        remedy = "run `ctxkeep down`" if older else "upgrade this ctxkeep, or restart its host"
        raise Unavailable(
            f"ctxkeep {address.release} (pid {address.pid}) is serving this store, and this is"
            f" {RELEASE}: {remedy}"
        )
    return True


def ask_to_exit(folder: ClusterFolder, deadline: Deadline, *, only_if_idle: bool = False) -> bool:
    """Ask the broker to finish its work and exit. Returns whether it agreed."""
    with closing(Caller(folder, "")) as caller:
        try:
            return caller.call(Down(only_if_idle), bool, deadline)
        except Error:
            return False


def _numbers(release: str) -> list[int]:
    return [int(part) for part in release.split(".") if part.isdigit()]
