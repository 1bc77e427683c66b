"""Weighs whether a field, such as `password: hunter2`, holds a secret.

Each part gives evidence: the name by its words, the joint by whether code could stand after it,
and the value by its look. The weaker one is, the stronger the others have to be.
"""

from enum import Enum, auto
from typing import NamedTuple

from ctxkeep.common.masking.names import Strength, strength_of, word_set
from ctxkeep.common.masking.values import ValueKind, is_words, kind_of, without_terms, words_of
from ctxkeep.common.text.patterns import compiled

_CODE = (
    r"[-&*!@:+~(\[{]*+(?P<head>[A-Za-z_$][\w$]*+)"
    r"(?P<member>(?:[?!]?\.|::|->|/)[A-Za-z_$][\w$]*+)*+"
    r"(?P<call>[!?]?[(\[<{].*|[-+*/%|?=!&]{1,2}.*)?"
)
_OTHER_CODE = (
    r"[(\[{/][(\[{^\\'\"]|[(\[{]\d[\dxu]*(?:[,)\]}]|$)|[\d()+*/<>|~-]*[-+*/<|][\d()]*$"
    r"|--[a-z]{2}|\d\*[a-z]+$|\([a-z\d-]+$|\$\(['\"]|\{[a-z]\w*:|\d\d?;|![01]\b|/\.\w+\("
)
_ADDRESS = r"[A-Za-z]+(?:[-_./:][A-Za-z]+)*[-_./:=]\d{1,4}[.:]?|\d+:.*|[^=(\[{]*[=(\[{].*[)\]}]"
_SECRET_IDENTIFIER = r"\D*(?:Key|Token|Secret|Password)(?:\$\d)?"
_NAMES_ELEMENT = r'<(?:\w+:)?$|(?:name|key)="$'
_COMMON = word_set(
    """true false null none nil undefined empty yes off string str bytes text bool boolean int
    integer number object any unknown optional required default value values name data input
    result args auto always never enabled disabled include omit same origin unset set not the
    a an is are was be to of for and or in on with from this that it if no must should can
    cannot will enter invalid incorrect wrong missing expired failed error ok test foo bar baz
    user username admin prompt authentication authorization credentials credential inherit read
    write field varchar char hashed encrypted encoded plaintext files compat systemd await new
    lambda function return self type basic bearer attribute property requires"""
)
_NOUNS = word_set("password passwd passphrase pass pwd pw secret token key apikey")


class _Place(Enum):
    """What a bare word after a joint can be."""

    DATA = auto()  # only a literal: NAME=value, ?name=value, --name=value, <name>value
    EITHER = auto()  # a literal or code: name: value, name = value
    PROSE = auto()  # most often something else: name value, name is value


class Field(NamedTuple):
    """What stands before a value."""

    before: str  # the end of the line's text before the name
    name: str
    joint: str  # what lies between the name and the value
    kind: str  # of the joint: pair, element, below, typed, default, assign, argument or space

    @property
    def is_variable(self) -> bool:
        """Whether it is written as a shell sets a variable."""
        return self.name.isupper() and self.joint == "="


def strength_in(field: Field) -> Strength:
    """How firmly the name says "secret" where it stands."""
    before, name, joint, kind = field
    if joint == "=" and name.lower().rpartition("-")[2] in ("sig", "signature", "key"):
        is_signed = before.endswith(("?", "&", "&amp;")) or name == "Signature"
        if is_signed and (name == "key" or "sig" in name.lower()):
            return Strength.POSSIBLE
    strength = strength_of(name)
    if not strength or (name == "PWD" and not before.endswith(";")):
        return Strength.NONE
    if before.endswith("/") and kind != "pair" and joint != "=":
        return Strength.NONE  # the end of a path, or a closing tag
    if kind == "element" and joint[:2] != "</" and not compiled(_NAMES_ELEMENT).search(before):
        return Strength.NONE
    if kind == "pair" and before.endswith('type="'):
        return Strength.NONE  # a form's input
    if joint == ":" and before.endswith(":") and (strength < Strength.CERTAIN or len(name) < 6):
        return Strength.NONE  # a part of an ARN, a cache key or a fingerprint
    if ":" in joint and compiled(r"""\? ?["']$""").search(before[-3:]):
        return Strength.NONE  # a branch of `a ? "password" : "text"`
    if kind == "space" and not _can_precede(field):
        return Strength.NONE
    if name == "PASS" and joint.strip() != "=":
        return Strength.NONE  # a test's outcome
    is_random = len(name) >= 20 and not compiled(r"[-_.]").search(name) and not is_words(name)
    return Strength.NONE if is_random else strength


def is_secret_value(
    value: str, rest: str, field: Field, strength: Strength, is_quoted: bool, has_scheme: bool
) -> bool:
    """Whether the value is a literal secret. `rest` is what follows it on its line.

    `has_scheme` says that a word such as "Bearer" stands before it.
    """
    place = _place(field, is_quoted or has_scheme)
    if not is_quoted and _is_code(value, rest, place):
        return False
    return _is_secret(value[:200], rest, field, strength, place)


def _is_directive(field: Field) -> bool:
    """Whether the name is a flag or a setting, which takes its value after a space."""
    is_flag = compiled(r"--\w|-[a-z]*pass(?:word)?$|requirepass$|masterauth$").match(field.name)
    command = compiled(r"(?:ENV|setenv|login \S+|\bset(?: -\w+)?) +$").search(field.before[-80:])
    return bool(is_flag or command)


def _can_precede(field: Field) -> bool:
    """Whether a value may follow the name after a space: in a command, a table or a sentence."""
    if field.before.endswith("define ") or field.name.isupper():
        return strength_of(field.name) == Strength.CERTAIN or _is_directive(field)
    is_simple = field.name.lower().rpartition(" ")[2] in _NOUNS - {"pass"}
    return field.joint != " " or is_simple or _is_directive(field)


def _place(field: Field, is_quoted: bool) -> _Place:
    before, name, joint, kind = field
    if kind == "space":
        if _is_directive(field):
            return _Place.DATA if is_quoted else _Place.EITHER
        return _Place.DATA if is_quoted and name == "PASSWORD" else _Place.PROSE
    if kind == "argument" and name.isupper() and before[-2:-1] == "(":
        return _Place.DATA
    if kind in ("argument", "default") or (joint == ":" and not is_quoted):
        return _Place.PROSE
    if is_quoted or kind == "element":
        return _Place.DATA
    is_listed = before.endswith(("?", "&", ";")) or name.startswith("-")
    if joint == "=" and (is_listed or name.isupper() or (not before and "." in name)):
        return _Place.DATA
    return _Place.EITHER


def _is_code(value: str, rest: str, place: _Place) -> bool:
    """Whether an unquoted value is an expression. A lone name is for `_is_secret` to judge."""
    code = compiled(_CODE).fullmatch(value[:200])
    if not code:
        return bool(compiled(_OTHER_CODE).match(value))
    head, call = code["head"], code["call"] or ""
    path = value[code.start("head") : code.start("call") if call else len(value)]
    is_name = is_words(path) or compiled(r"(?:[a-z_.]{1,12}|[A-Z_]{2,})\d?").fullmatch(path)
    if call[:1] in ("(", "[", "<", "{") or call[1:2] == "(":
        has_next_argument = rest.startswith(",")
        if call[-1] in ")]>}([{" or (has_next_argument and call[1:].isidentifier()):
            return bool(is_name or code["member"] or len(value) < 10 or _has_words(path))
        if compiled(r"[@#$%^]").search(call) and not has_next_argument:
            return is_words(call)
        return bool(is_name and (len(head) > 2 or code["member"]))
    if code["member"]:
        is_short = all(len(part) <= 3 or is_words(part) for part in path.split("."))
        is_numbered = compiled(r"\d\d$|^[A-Z][a-z]+\d\.").search(without_terms(path))
        is_member = (is_name or is_short or path.rpartition(".")[2] in _NOUNS) and not is_numbered
        return bool(is_member) and (place != _Place.DATA or rest.startswith((",", ")")))
    if call:
        is_literal = compiled(r"[A-Za-z]+(?:-[A-Za-z]+)+$|[^=]*[\d@#^]").match(value)
        return place != _Place.DATA and bool(is_name) and not is_literal
    if place == _Place.DATA:
        return False
    names_secret = compiled(_SECRET_IDENTIFIER).fullmatch(without_terms(head))
    has_operator = code.start("head") > 0  # *name, &name, (name
    return bool(names_secret or (has_operator and (is_name or head.islower())))


def _has_words(name: str) -> bool:
    """Whether most of an identifier is words, as in `getS4UTokenFor`."""
    size = sum(len(word) for word in words_of(name) if len(word) > 2 and is_words(word))
    return size >= 0.6 * len(name)


def _is_secret(value: str, rest: str, field: Field, strength: Strength, place: _Place) -> bool:
    """Weigh the evidence on a value that is no expression."""
    kind = kind_of(value) if len(value) >= 4 else ValueKind.STAND_IN
    if place == _Place.PROSE and compiled(r"[A-Za-z]\w*_[a-z]{3}|[A-Z\d_]+_\w|\(").match(value):
        return False  # an identifier, or an aside
    if kind in (ValueKind.STAND_IN, ValueKind.RANDOM):
        return kind == ValueKind.RANDOM
    is_certain, is_mixed = strength == Strength.CERTAIN, kind == ValueKind.MIXED
    if strength == Strength.POSSIBLE:
        is_jumbled = compiled(r"[A-Za-z]\d+[A-Za-z]").search(value) and not is_words(value)
        return bool(field.is_variable and is_jumbled and is_mixed and len(value) >= 10)
    if " " in value:
        return is_certain and place != _Place.PROSE and _is_passphrase(value, field)
    if is_mixed and not _is_numbered_name(value, field, place):
        if place == _Place.PROSE:
            return is_certain and len(value) >= 7 and _is_password_like(value)
        return is_certain or (len(value) >= 7 and _is_password_like(value))
    if place == _Place.PROSE or _is_name(value, field):
        return False
    if strength == Strength.LIKELY:
        is_unbroken = compiled(r"[a-z]{16,}").fullmatch(value)  # longer than words are
        return place == _Place.DATA and bool(is_unbroken or (field.is_variable and len(value) >= 8))
    if value.isdigit():
        return len(value) >= 6 or field.is_variable
    if place == _Place.DATA:
        if field.is_variable:
            return not rest.startswith((",", ")"))  # which would make it an argument in code
        return not (value.istitle() and len(words_of(value)) <= 2)  # a label, in whatever language
    return _is_setting(value, rest, field)


def _is_password_like(value: str) -> bool:
    """Whether a value with digits or signs is more than a numbered name or a line's address."""
    if compiled(_ADDRESS).fullmatch(value[:200]):
        return False
    bare = value.rstrip(".,:;!?*")
    return bool(compiled(r"\d|[A-Za-z][!@#$%^&*][A-Za-z]").search(bare))


def _is_numbered_name(value: str, field: Field, place: _Place) -> bool:
    """Whether the value is a variable such as `password2` or `arg1`."""
    numbered = compiled(r"([A-Za-z_]+)\d(?:_[a-z_]+)?").fullmatch(value)
    if not numbered or place == _Place.DATA:
        return False
    words = words_of(numbered[1])
    return len(value) < 6 or "_" in value or _is_name(numbered[1], field) or len(words) > 2


def _is_name(value: str, field: Field) -> bool:
    """Whether plain words name or describe a secret, as in `TOKEN = "access_token"`."""
    words = words_of(value)
    if not value.isascii() or not words or _COMMON.issuperset(words) or value.endswith(":"):
        return True
    if words[0] in ("super", "top", "very") or words[:2] == ["my", "secret"]:
        return False
    if compiled(r"[A-Z]+(?:_[A-Z0-9]+)+").fullmatch(value):
        return True
    joined, name = "".join(words), "".join(words_of(field.name))
    if name.endswith(joined) or (joined in name and not field.is_variable):
        return True
    if field.is_variable:
        return joined in _NOUNS
    return (
        name in joined or words[-1] in _NOUNS or any(map(name.endswith, _NOUNS.intersection(words)))
    )


def _is_passphrase(value: str, field: Field) -> bool:
    """Whether a value with spaces is a password, and not a label or a message."""
    words = value.split()
    if "pass" not in field.name.lower() or not value.isascii() or value != value.strip():
        return False
    if not (_COMMON | _NOUNS).isdisjoint(word.lower().strip(".,:") for word in words):
        return False
    is_lower = len(words) >= 3 and compiled(r"[a-z ]+").fullmatch(value)
    return bool(is_lower or compiled(r"[A-Za-z]\d|\d[A-Za-z!]|^[A-Za-z ]+\d+$").search(value))


def _is_setting(value: str, rest: str, field: Field) -> bool:
    """Whether a bare word that could be code is a literal, as in YAML's `password: swordfish`."""
    if not compiled(r"[a-z]{6,}|[A-Za-z]+(?:-[A-Za-z]+)+").fullmatch(value):
        return False
    if field.name.startswith(("self.", "this.")) or (field.joint == "=" and field.before.isspace()):
        return False
    if field.kind == "space" or field.joint == "=":
        return bool(compiled(r"\s*$| -| \w+=").match(rest))
    if not compiled(r"\r?$| +#").match(rest):
        return False
    if ":" in field.joint and "=" not in field.joint:
        return bool(compiled(r"(?:^|[:|-]|^\+|\d\t)\s*$").search(field.before))
    return bool(compiled(r"^[-+]?$|\d[-:\t]$").search(field.before))
