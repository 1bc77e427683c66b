"""Finds the shape that a history has."""

from collections.abc import Sequence

from ctxkeep.common.errors import BadInput
from ctxkeep.conversation.formats import Message, Shape, anthropic, openai, responses

# Plain text messages are in all three, and give the same items in each.
SHAPES: dict[str, Shape] = {
    "openai": openai,
    "anthropic": anthropic,
    "responses": responses,
}


def accepting(
    shapes: Sequence[Shape], history: Sequence[Message], last: Shape, checked: int
) -> Shape:
    """The shape that takes every message. `last` has taken the first `checked` of them.

    Raises BadInput with the objection of the shape that got furthest.
    """
    objections = []
    for candidate in (last, *(other for other in shapes if other is not last)):
        index = checked if candidate is last else 0
        try:
            for message in history[index:]:
                candidate.check(message)
                index += 1
        except ValueError as error:
            objections.append((index, f"message {index} is not {candidate.NAME}: {error}"))
        else:
            return candidate
    raise BadInput(max(objections, key=lambda objection: objection[0])[1])
