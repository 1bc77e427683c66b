"""Puts the reply for long output together: its digest, where the rest is, and how it ended."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from ctxkeep.common.deadline import STORE_IDLE_TIMEOUT, Deadline
from ctxkeep.common.digest.origin import Origin
from ctxkeep.common.errors import Error, fault_name
from ctxkeep.common.masking.marker import MARKER, MASKED
from ctxkeep.common.output.upload import Destination
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.wire.exec import OutputOptions

if TYPE_CHECKING:
    from ctxkeep.common.digest.kinds import Digest

LONGEST_REPLY = 4500
_LONGEST_REASON = 160

STORED = Phrase(
    "[All {lines} lines are stored as ref {ref}: use ctx_search or ctx_read for the rest.]",
    "[全部 {lines} 行已保存，ref 为 {ref}：其余内容请用 ctx_search 或 ctx_read 查看。]",
)
STORED_FOR_PEOPLE = Phrase(
    "[All {lines} lines are stored as ref {ref}: see ctxkeep read or ctxkeep search.]",
    "[全部 {lines} 行已保存，ref 为 {ref}：其余内容请用 ctxkeep read 或 ctxkeep search 查看。]",
)
STORED_WHOLE = Phrase("[Shown whole; stored as ref {ref}]", "[以上为完整输出，已保存为 ref {ref}]")
NOT_STORED = Phrase("[The full output was not stored: {why}]", "[完整输出未能保存：{why}]")


class Unmasked:
    """Holds output as it was printed, for as long as it may still be shown whole."""

    def __init__(self, whole_chars: int) -> None:
        self.text: str | None = ""
        self._most = 2 * whole_chars  # masking can make a text shorter

    def add(self, text: str) -> None:
        if self.text is not None:
            self.text = self.text + text if len(self.text) + len(text) <= self._most else None


def digest_of(
    pieces: Callable[[], Iterable[str]],
    unmasked: str | None,
    origin: Origin,
    destination: Destination,
    reserved: int,
    earlier: bytes | None = None,
) -> "Digest":
    """The digest of the masked text that `pieces` gives, with room for `reserved` characters more.

    What was asked for and is shown whole is not masked, so that no marker is ever written back into
    a file. A log is always masked.
    """
    from ctxkeep.common.digest.kinds import NOISE, Digest, digest
    from ctxkeep.common.digest.plain_cut import plain

    options = destination.options
    if unmasked is not None and _is_never_shortened(unmasked, origin, options):
        return Digest(unmasked, "whole", whole=True, summary=earlier or b"")
    try:
        made = digest(
            pieces(),
            origin,
            smart=options.smart,
            room=LONGEST_REPLY - reserved - 1,
            whole_chars=options.whole_chars,
            language=options.language,
            earlier=earlier,
        )
    except Exception as error:  # a fault in a digest must not cost a finished command its result
        wait = Deadline.after(STORE_IDLE_TIMEOUT)
        destination.caller.count("digest_faults", fault_name(error), wait)
        return Digest(plain(pieces(), options.language), "fault")
    if made.whole and unmasked not in (None, made.text):
        made = (
            made._replace(whole=False) if made.kind == NOISE else made._replace(text=unmasked or "")
        )
    if made.kind == NOISE and MARKER in made.text:
        made = made._replace(text=join_lines(made.text, MASKED(options.language)))
    return made


def _is_never_shortened(text: str, origin: Origin, options: OutputOptions) -> bool:
    """Whether the caller wants no digest, or the command prints instructions or a plan."""
    from ctxkeep.common.commands.description import describe_command
    from ctxkeep.common.commands.files import holds_instructions

    if options.whole and len(text) <= options.whole_chars:
        return True
    printed = describe_command(origin.command).printed
    return options.smart and any(map(holds_instructions, printed))


def not_stored(error: Error, language: str) -> str:
    """The line that says why output was not stored. The cause is at the end of a long reason."""
    why, half = str(error), _LONGEST_REASON // 2
    return NOT_STORED(language, why=why if len(why) <= 2 * half else f"{why[:half]}…{why[-half:]}")


def join_lines(*parts: str) -> str:
    """The parts that are not empty, each starting on a new line."""
    text = ""
    for part in filter(None, parts):
        text += part if not text or text.endswith("\n") else f"\n{part}"
    return text
