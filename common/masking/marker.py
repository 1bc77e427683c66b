"""What stands in the place of a credential, and what a reader is told of it."""

from ctxkeep.common.text.phrase import Phrase

MARKER = "[MASKED]"
MASKED = Phrase(
    f"[{MARKER} hides a credential and is not in the original: never write it to a file]",
    f"[{MARKER} 遮蔽了一个凭据，原文中没有这个标记：切勿写回文件]",
)
