"""Finds literal values beside names that say "secret", in settings, data, headers and commands.

A field is a name, a joint such as `=` or `": "`, and a value. Each gives evidence: the name by
its words, the joint by whether code could stand after it, and the value by its look.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from ctxkeep.common.text.patterns import compiled
from ctxkeep.common.text.secret_names import VARIANTS, Claim, claim_of
from ctxkeep.common.text.secret_values import Look, is_words, look_of, words_of

_CHINESE = {"密码": "password", "口令": "password", "密钥": "secret", "令牌": "token"}
_STEMS = ("pass", "pw", "psw", "psk", "secret", "token", "key", "auth", "credential", "cookie")
_ENDINGS = "|".join(["word", "wd", "phrase", "code", "d", "orization", "s"])
# Each word that can be part of a secret's name, with what has to follow it.
KEYWORDS = {
    **dict.fromkeys(_STEMS, f"(?:{_ENDINGS})?(?:[^a-z]|{'|'.join(sorted(VARIANTS))})"),
    **dict.fromkeys(["sig=", "signature=", *_CHINESE], ""),
}


class _Place(Enum):
    """What a bare word after a joint can be."""

    DATA = auto()  # only a literal: NAME=value, ?name=value, --name=value, <name>value
    EITHER = auto()  # a literal or code: name: value, name = value
    PROSE = auto()  # most often something else: name value, name is value


class _Field(NamedTuple):
    before: str  # the end of the line's text before the name
    name: str
    joint: str
    kind: str  # of the joint: a group's name in `_JOINT`


_QUOTE = r"""(?:\\{0,7}["']|&quot;)"""
_GAP = r"[ \t]{0,40}+"
_NEXT = rf"{_GAP}(?:\r?\n[-+]?|\\n)?{_GAP}"  # the only part of a field that can hold a line break
_JOINT = (
    rf"(?P<pair>{_QUOTE}?,?{_NEXT}{_QUOTE}?(?:Parameter)?[Vv]alue{_QUOTE}?{_GAP}[:=]{_GAP})"
    rf"|(?P<element>(?:</(?:name|key)>{_NEXT}<(?:value|string)|\"|(?: [\w:]{{1,20}}=\"[^\"\n]{{0,80}}\")?)"
    r">(?:<!\[CDATA\[)?(?=[^<\n]{1,2000}+(?:</|$)))"
    rf"|(?P<below>:{_GAP}[|>][-+]?\r?\n[-+]?{_GAP})"
    rf"|(?P<typed>:{_GAP}[&A-Za-z][\w\[\]' |]{{1,24}}? = (?=[\"'])| string = (?=\"))"
    r"|(?P<default>:-)"
    rf"|(?P<assign>{_QUOTE}?\]?{_GAP}(?:=>|[:?]=|=(?![=~])|:(?!:)|：|%3[Dd]){_GAP})"
    rf"|(?P<argument>{_QUOTE},{_GAP}(?={_QUOTE})|\((?=[\"'])| ===? (?=[\"']))"
    rf"|(?P<space> is:? | \d: |{_GAP}[|│]{_GAP}|[ \t]{{1,40}}+)"
)
_NAME_END = r"[\w-]{0,60}+(?:\.(?:value|\d+))?"
_NAME_START = r"(?:[\w.-]{0,80}?)(?:(?=[nt]\\)|(?=[0-9A-F]{2}%)|(?![\w.-]))"  # on reversed text
_OPENING = r"""(?:[bruf@LN$]|u8)?(\\{0,7})("{3}|["'`])|&quot;"""
_SCHEME = r"(?i:bearer|basic|token|api-?key|bot|negotiate|ntlm|key|ssws) +(?=\S)"
_LONGEST_RESCAN = 200  # of a value that is no secret, in search of fields inside it

# A bare value runs to a space, unless the next field or the end of an enclosing string comes first.
_BARE = (
    r"""(?:[^\s;&,"'`\\<\x80-\U0010ffff]|[\xc0-\u052f]"""
    r"""|[;,](?![\s"'\\;}\]]|$|[\w.-]{1,40}+(?:[=:]|(?: \w{1,20}+){1,2}=))"""
    r"""|&(?![\w.-]{1,40}+=|amp;|quot;|&\s)"""
    r"""|["'`](?=[\w!@#$%^&*(])|\\(?![\\"'nrt\s]|u00|$)|<(?!/|br))*+"""
)
_IN_QUERY = r"""(?:[^\s&#"'`\\<>)]|\)(?=[\w%]))*+"""
_COOKIE = r"""(?:; ?)?([\w.%-]++)=("[^\s";]++"(?=;|\s|$)|[^\s;"'\\]*+)"""
_COOKIE_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite")

_CODE = (
    r"[-&*!@:+~(\[{]*+(?P<head>[A-Za-z_$][\w$]*+)"
    r"(?:(?P<member>(?:[?!]?\.|::|->|/)[A-Za-z_$][\w$]*+)*+(?P<call>[!?]?[(\[<{].*|[-+*/%|?=!&]{1,2}.*)?)"
)
_OTHER_CODE = (
    r"[(\[{/][(\[{^\\'\"]|[(\[{]\d[\dx]*(?:[,)\]}]|$)|[\d()+*/<>|~-]*[-+*/<|][\d()]*$|--[a-z]{2}"
)
_COMMON = frozenset(
    """true false null none nil undefined empty yes off string str bytes text bool boolean int integer
    number object any unknown optional required default value values name data input result args
    auto always never enabled disabled include omit same origin unset set not the a an is are was be
    to of for and or in on with from this that it if no must should can cannot will enter invalid
    incorrect wrong missing expired failed error ok test foo bar baz user username admin prompt
    authentication authorization credentials credential inherit read write field varchar char
    hashed encrypted encoded plaintext files compat systemd await new lambda function return self type basic bearer""".split()  # noqa: SIM905
)
_NOUNS = frozenset(
    ["password", "passwd", "passphrase", "pass", "pwd", "pw", "secret", "token", "key", "apikey"]
)


def find_fields(text: str, hits: Iterable[tuple[int, str]]) -> Iterator[tuple[int, int]]:
    """The secret values of fields, given where each keyword starts, in order."""
    searched = name_end = 0
    for position, word in hits:
        if word not in KEYWORDS or position < name_end:
            continue
        name_end = _end(_NAME_END, text, position) + len(word) * (word in _CHINESE)
        joint = compiled(_JOINT).match(text, name_end)
        if not joint or joint.end() < searched:
            continue
        field = _read_field(text, position, joint)
        if claim := _claim(field):
            spans, end = _read_value(text, joint.end(), field, claim)
            yield from spans
            searched = max(searched, end if spans else end - _LONGEST_RESCAN)


def _end(pattern: str, text: str, start: int) -> int:
    match = compiled(pattern).match(text, start)
    return match.end() if match else start


def _read_field(text: str, keyword: int, joint: re.Match[str]) -> _Field:
    line = text[max(0, keyword - 120) : keyword].rpartition("\n")[2]
    start = len(line) - _end(_NAME_START, line[::-1], 0)
    name = line[start:] + text[keyword : joint.start()]
    before = line[:start]
    if name[-2:] in _CHINESE:
        name = _CHINESE[name[-2:]]
    elif name.lower() in ("key", "token") and "=" not in joint[0]:
        word = compiled(r"[A-Za-z]+ $").search(before[-20:])
        name = word[0].lower() + name if word and word[0] != "ENV " else name  # API key: ...
    return _Field(before, name, joint[0], joint.lastgroup or "")


def _claim(field: _Field) -> Claim:
    before, name, joint, kind = field
    if joint == "=" and name.lower().rpartition("-")[2] in ("sig", "signature", "key"):
        is_signed = before.endswith(("?", "&", "&amp;")) or name == "Signature"
        if is_signed and (name == "key" or "sig" in name.lower()):
            return Claim.POSSIBLE
    claim = claim_of(name)
    if not claim or name == "PWD" and not before.endswith(";"):
        return Claim.NONE
    if before.endswith("/") and kind != "pair" and joint != "=":
        return Claim.NONE  # the end of a path, or a closing tag
    if kind == "element" and joint == ">" and not compiled(r"<(?:\w+:)?$").search(before):
        return Claim.NONE
    if joint == ":" and before.endswith(":"):
        return Claim.NONE  # a part of an ARN or a cache key
    if kind == "space" and not _can_precede(field):
        return Claim.NONE
    if name == "PASS" and joint.strip() != "=":
        return Claim.NONE  # a test's outcome
    is_random = len(name) >= 20 and not compiled(r"[-_.]").search(name) and not is_words(name)
    return Claim.NONE if is_random else claim


def _is_directive(field: _Field) -> bool:
    """Whether the name is a flag or a setting, which takes its value after a space."""
    is_flag = compiled(r"--\w|-[a-z]*pass(?:word)?$|requirepass$|masterauth$").match(field.name)
    command = compiled(r"(?:ENV|setenv|login \S+|\bset(?: -\w+)?) +$").search(field.before[-80:])
    return bool(is_flag or command)


def _can_precede(field: _Field) -> bool:
    """Whether a value may follow the name after a space: in a command, a table or a sentence."""
    if field.before.endswith("define "):
        return claim_of(field.name) == Claim.CERTAIN
    is_simple = field.name.lower().rpartition(" ")[2] in _NOUNS
    return field.joint != " " or is_simple or _is_directive(field)


def _place(field: _Field, is_quoted: bool) -> _Place:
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


def _read_value(
    text: str, start: int, field: _Field, claim: Claim
) -> tuple[list[tuple[int, int]], int]:
    """The secret parts of the value at `start`, and where the value ends."""
    noun = field.name.lower()
    is_header = noun.endswith("authorization")
    start = _end(r"(?:\[ ?|SecretStr\(|\[\]byte\()(?=\\*[\"'])|!!str ", text, start)
    opening = compiled(_OPENING).match(text, start)
    closing = None
    if opening and not _closes_string(field, opening):
        start = opening.end()
        closing = _closing_quote(text, opening)
        if closing is None and field.kind != "assign":
            return [], start
    elif opening:
        return [], start
    if noun.endswith("cookie") and compiled(r"[\w.%-]{1,80}+=[^=\s]").match(text, start):
        return _read_cookies(text, start)
    after_scheme = _end(_SCHEME, text, start) if is_header or closing else start
    end = closing if closing is not None else _bare_end(text, after_scheme, field)
    value, rest = text[after_scheme:end], text[end : end + 80].partition("\n")[0]
    if after_scheme > start and is_header:
        claim = Claim.CERTAIN if len(value) >= 12 else Claim.LIKELY
    place = _place(field, closing is not None or after_scheme > start)
    if closing is None and _is_code(value, rest, place):
        return [], end
    if not _is_secret(value, rest, field, claim, place):
        return [], end
    spans = [(after_scheme, end)]
    if changed := compiled(r'" -> "([^"\n]{1,200})"').match(text, end):  # in a plan of changes
        spans.append(changed.span(1))
    return spans, end


def _closes_string(field: _Field, opening: re.Match[str]) -> bool:
    """Whether the quote after the joint ends a string, as in `"password=" + password`."""
    quote = opening[2]
    if not quote or quote in field.joint or opening[1]:
        return False
    is_inside = compiled(r"\\.").sub("", field.before).count(quote) % 2
    follows = compiled(r"""[\s,;)\]}+.%]|["'`]|$""").match(opening.string, opening.end())
    return bool(follows and (is_inside or follows[0] != "%" and follows[0] not in "+.")) or (
        bool(is_inside) and field.kind == "space"
    )


def _closing_quote(text: str, opening: re.Match[str]) -> int | None:
    """Where the quoted value ends, if it does so on this line."""
    if not opening[2]:
        inside = r"[^\n&]*+(?:&(?!quot;)[^\n&]*+)*+(?=&quot;)"
    elif escapes := len(opening[1]):  # a string inside a string
        inside = rf"(?:[^\n\\{opening[2][0]}]|(?!\\{{{escapes}}}{opening[2][0]})\\++.)*+(?=\\)"
    else:
        quote = opening[2][0]
        inside = rf"(?:[^\n\\{quote}]++|\\.|'\\''|'\"'\"'|''(?=\w))*+(?={quote})"
    match = compiled(inside).match(text, opening.end())
    return match.end() if match else None


def _bare_end(text: str, start: int, field: _Field) -> int:
    """Where an unquoted value ends, without the punctuation of what surrounds it."""
    if field.kind == "element":
        return _end(r"[^<\n]*?(?=\]\]>|<|\n|$)", text, start)
    if field.joint.startswith("%"):
        return _end(r"(?:[\w.~+-]|%(?!26)\w\w)*+", text, start)
    if field.before.endswith("export '"):  # as `set -x` prints it
        return _end(r"(?:[^'\n]|'\\'')*+", text, start)
    if field.before.endswith(("?", "&")):
        end = _end(_IN_QUERY, text, start)
    elif field.joint == ":":
        end = _end(r"[^\s@,;\"'\\]*+", text, start)
    else:
        end = _end(_BARE, text, start)
    if field.name.lower().endswith("passphrase"):
        end = _end(r"(?: [a-z]{2,12}){2,12}(?=\r?\n|$)", text, end)
    value = text[start:end]
    is_enclosed = compiled(r"[(\[{<]").search(field.before) or field.kind == "default"
    while is_enclosed and value and value[-1] in ")]}>" and end - start - len(value) < 8:
        if value.count("([{<"[")]}>".index(value[-1])]) >= value.count(value[-1]):
            break
        value = value[:-1]
    return start + len(value)


def _read_cookies(text: str, start: int) -> tuple[list[tuple[int, int]], int]:
    """The values in a cookie header that can be a session, and where the header ends."""
    spans = []
    while cookie := compiled(_COOKIE).match(text, start):
        name, value = cookie[1].lower(), cookie[2].strip('"')
        is_session = compiled(r"sess|sid|auth|token|jwt").search(name) and len(value) >= 6
        needs = Look.MIXED if is_session or len(value) >= 8 else Look.RANDOM
        needs = Look.WORDS if is_session and len(value) >= 12 else needs
        if name not in _COOKIE_ATTRIBUTES and look_of(value) >= needs:
            spans.append(cookie.span(2))
        start = cookie.end()
    return spans, start


def _is_code(value: str, rest: str, place: _Place) -> bool:
    """Whether an unquoted value is an expression. A lone name is for `_is_secret` to judge."""
    code = compiled(_CODE).fullmatch(value[:200])
    if not code:
        return bool(compiled(_OTHER_CODE).match(value))
    head, call = code["head"], code["call"] or ""
    path = value[code.start("head") : code.start("call") if call else len(value)]
    is_name = is_words(path) or compiled(r"(?:[a-z_.]{1,12}|[A-Z_]{2,})\d?").fullmatch(path)
    if call[:1] in ("(", "[", "<", "{") or call[1:2] == "(":
        is_closed = call.endswith((")", "]", ">", "}", "(", "[", "{"))
        is_closed = is_closed or (rest.startswith(",") and compiled(r".[a-z_]+").fullmatch(call))
        if compiled(r"[@#$%^]").search(call) and not is_closed and not rest.startswith(","):
            return is_words(call)
        is_named = is_name and (len(head) > 2 or code["member"])
        return bool(
            is_named
            or (is_closed and (len(value) < 10 or _has_words(path) or is_name or code["member"]))
        )
    if code["member"]:
        is_short = all(len(part) <= 3 or is_words(part) for part in path.split("."))
        is_member = (is_name or is_short) and not compiled(r"\d\d$").search(path)
        return bool(is_member) and (place != _Place.DATA or rest.startswith((",", ")")))
    if call:
        is_literal = compiled(r"[a-z]+(?:-[a-z]+)+$|[^=]*[\d@#^]").match(value)
        return place != _Place.DATA and bool(is_name) and not is_literal
    if place == _Place.DATA:
        return False
    names_secret = compiled(r"(?:Key|Token|Secret|Password)(?:\$\d)?$").search(head)
    return bool(names_secret or (code.start("head") and is_name))


def _has_words(name: str) -> bool:
    """Whether most of an identifier is words, as in `getS4UTokenFor`."""
    return sum(
        len(word) for word in words_of(name) if len(word) > 2 and is_words(word)
    ) > 0.7 * len(name)


def _is_secret(value: str, rest: str, field: _Field, claim: Claim, place: _Place) -> bool:
    """Weigh the evidence of a field. `rest` is what follows the value on its line."""
    look = look_of(value) if len(value) >= 4 else Look.STAND_IN
    if place == _Place.PROSE and compiled(r"[A-Za-z]\w*_[a-z]{3}|[A-Z_0-9]+_\w+").match(value):
        return False  # an identifier
    if look in (Look.STAND_IN, Look.RANDOM):
        return look == Look.RANDOM
    is_variable = field.name.isupper() and field.joint == "="
    if claim == Claim.POSSIBLE:
        is_jumbled = compiled(r"[A-Za-z]\d+[A-Za-z]").search(value) and not is_words(value)
        return bool(is_variable and is_jumbled and look == Look.MIXED and len(value) >= 10)
    if " " in value:
        return claim == Claim.CERTAIN and place != _Place.PROSE and _is_passphrase(value, field)
    if look == Look.MIXED and not _is_numbered_name(value, field, place):
        if place == _Place.PROSE:
            return claim == Claim.CERTAIN and len(value) >= 7 and _is_password_like(value)
        return claim == Claim.CERTAIN or (len(value) >= 7 and _is_password_like(value))
    if place == _Place.PROSE or _is_name(value, field):
        return False
    if claim == Claim.LIKELY:
        return is_variable and len(value) >= 8 and place == _Place.DATA
    if value.isdigit():
        return len(value) >= 6 or is_variable
    if place == _Place.DATA:
        return not rest.startswith((",", ")")) or not is_variable
    return _is_setting(value, rest, field)


def _is_password_like(value: str) -> bool:
    """Whether a value with digits or signs is more than a numbered name or a line's address."""
    if compiled(
        r"[A-Za-z]+(?:[-_./:][A-Za-z]+)*[-_./:=]\d{1,4}[.:]?|\d+:.*|.*[=(\[{].*[)\]}]"
    ).fullmatch(value):
        return False
    bare = value.rstrip(".,:;!?*")
    return bool(compiled(r"\d|[A-Za-z][!@#$%^&*][A-Za-z]").search(bare))


def _is_numbered_name(value: str, field: _Field, place: _Place) -> bool:
    """Whether the value is a variable such as `password2` or `arg1`."""
    numbered = compiled(r"([A-Za-z_]+)\d(?:_[a-z_]+)?").fullmatch(value)
    if not numbered or place == _Place.DATA:
        return False
    words = words_of(numbered[1])
    return len(value) < 6 or "_" in value or _is_name(numbered[1], field) or len(words) > 2


def _is_name(value: str, field: _Field) -> bool:
    """Whether plain words name or describe a secret, as in `TOKEN = "access_token"`."""
    words = words_of(value)
    if not value.isascii() or not words or _COMMON.issuperset(words) or value.endswith(":"):
        return True
    if words[0] in ("super", "top", "very") or words[:2] == ["my", "secret"]:
        return False
    if compiled(r"[A-Z]+(?:_[A-Z0-9]+)+").fullmatch(value):
        return True
    is_variable = field.name.isupper() and field.joint == "="
    joined, name = "".join(words), "".join(words_of(field.name))
    if name.endswith(joined) or (joined in name and not is_variable):
        return True
    return not _NOUNS.isdisjoint(words) and (len(words) == 1 or not is_variable)


def _is_passphrase(value: str, field: _Field) -> bool:
    """Whether a value with spaces is a password, and not a label or a message."""
    words = value.split()
    if "pass" not in field.name.lower() or not value.isascii() or value != value.strip():
        return False
    if not (_COMMON | _NOUNS).isdisjoint(word.lower().strip(".,:") for word in words):
        return False
    is_lower = len(words) >= 3 and compiled(r"[a-z ]+").fullmatch(value)
    return bool(is_lower or compiled(r"[A-Za-z]\d|\d[A-Za-z!]|^[A-Za-z ]+\d+$").search(value))


def _is_setting(value: str, rest: str, field: _Field) -> bool:
    """Whether a bare word that could be code is a literal, as in YAML's `password: swordfish`."""
    if not compiled(r"[a-z]{6,}|[a-z]+(?:-[a-z]+)+").fullmatch(value):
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
