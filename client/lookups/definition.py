"""What a tool is: a Struct of its parameters, which gives both its schema and its validation."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any, ClassVar, NamedTuple, TypeVar, get_args

import msgspec
from msgspec import Struct

from ctxkeep.common.errors import BadInput, Cancelled, Error
from ctxkeep.common.output.reply import join_lines
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.lookups.context import Finder, LookupContext

_Schema = dict[str, Any]
SomeTool = TypeVar("SomeTool", bound="Tool")

FAILED = Phrase("Error: {error}", "错误：{error}")


class Answer(NamedTuple):
    """A tool's reply to the model."""

    text: str
    is_error: bool = False


class Tool(Struct, rename="camel"):
    """The base of every tool. A `Phrase` in a field's annotation describes that parameter."""

    description: ClassVar[Phrase]
    read_only: ClassVar[bool] = False

    def run(self, context: Any) -> Answer:
        """Do the call. Each tool says which kind of context it needs."""
        raise NotImplementedError


Toolset = Mapping[str, type[Tool]]  # by name
_fields = cache(msgspec.structs.fields)


def described(tools: Toolset, language: str) -> list[dict[str, Any]]:
    """Name, description and JSON Schema of each tool, as OpenAI's `function` takes them."""
    return [
        {
            "name": name,
            "description": tool.description(language),
            "parameters": schema(tool, language),
        }
        for name, tool in tools.items()
    ]


def answer(tools: Toolset, context: LookupContext[Finder], name: str, arguments: object) -> Answer:
    """Run one of these tools for a model. Whatever goes wrong is in the answer."""
    try:
        if not isinstance(name, str) or name not in tools:
            raise BadInput(f"there is no tool {name!r}")
        return validated(tools[name], arguments).run(context)
    except Error as error:
        output = error.output if isinstance(error, Cancelled) else ""
        return Answer(join_lines(output, FAILED(context.language, error=error)), is_error=True)


def schema(tool: type[Tool], language: str) -> _Schema:
    """The JSON Schema of a tool's parameters. It is paid for in every request, so it is terse."""
    properties = {}
    for field in _fields(tool):
        rule = properties[field.encode_name] = _rule(field.type)
        if not field.required and field.default:
            rule["default"] = field.default
        for annotation in get_args(field.type):
            if isinstance(annotation, Phrase):
                rule["description"] = annotation(language)
    required = [field.encode_name for field in _fields(tool) if field.required]
    whole = {"type": "object", "properties": properties, "additionalProperties": False}
    return whole | ({"required": required} if required else {})


def validated(tool: type[SomeTool], arguments: object) -> SomeTool:
    """The tool with these arguments, or BadInput that says what is allowed.

    They may still be JSON. Models often send null for an argument that they leave out.
    """
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments or "{}")
    if not isinstance(arguments, dict):
        raise BadInput("the arguments must be an object, or the JSON of one")
    fields = {field.encode_name: field for field in _fields(tool)}
    if unknown := [name for name in arguments if name not in fields]:
        raise BadInput(f"unknown argument {unknown[0]!r}; use {', '.join(fields)}")
    values = {}
    for name, field in fields.items():
        if (value := arguments.get(name)) is not None:
            values[field.name] = _converted(name, value, field.type)
        elif field.required:
            raise BadInput(f"{name} is required")
    return tool(**values)


def _converted(name: str, value: object, kind: Any) -> object:
    if isinstance(value, float) and value.is_integer():  # an integer, to JSON Schema
        value = int(value)
    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, UnicodeError):
        allowed = _in_words(name, _rule(kind))
        raise BadInput(f"{name} must be {allowed}, not {value!r:.80}") from None


def _rule(kind: Any) -> _Schema:
    """The schema of one parameter. Choices keep their order, and get the type that APIs want."""
    rule = msgspec.json.schema(kind)
    return {"type": "string", "enum": list(get_args(kind))} if "enum" in rule else rule


def _in_words(name: str, rule: _Schema) -> str:
    match rule:
        case {"enum": choices}:
            return f"one of {', '.join(choices)}"
        case {"minimum": least, "maximum": most}:
            return f"a whole number from {least} to {most}"
        case {"minimum": least}:
            return f"a whole number of at least {least}"
        case {"maxLength": longest}:
            return f"a string of at most {longest:,} characters"
        case {"items": item}:
            return f"a list, and each of {name} {_in_words(name, item)}"
    return f"of type {rule['type']}"
