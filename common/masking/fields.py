"""Finds literal values beside names that say "secret", in settings, data, headers and commands.

A field is a name, a joint such as `=` or `": "`, and a value. This module finds where each
starts and ends, and `evidence` judges them.
"""

import re
import string
from collections.abc import Iterable, Iterator
from functools import lru_cache

from ctxkeep.common.masking.evidence import Field, is_secret_value, strength_in
from ctxkeep.common.masking.names import VARIANTS, Strength
from ctxkeep.common.masking.values import ValueKind, kind_of
from ctxkeep.common.text.patterns import compiled

_CHINESE = {"密码": "password", "口令": "password", "密钥": "secret", "令牌": "token"}
_STEMS = ("pass", "pw", "psw", "psk", "secret", "token", "key", "auth", "credential", "cookie")
_ENDINGS = "|".join(["word", "wd", "phrase", "code", "d", "orization", "s"])
_AFTER_STEM = f"(?i)(?:{_ENDINGS})?(?:[^a-z]|{'|'.join(sorted(VARIANTS))})"
# The words that can be part of a secret's name.
KEYWORDS = frozenset([*_STEMS, "sig=", "signature=", *_CHINESE])

_QUOTE = r"""(?:\\{0,7}["']|&quot;)"""
_GAP = r"[ \t]{0,40}+"
_NEXT = rf"{_GAP}(?:\r?\n[-+]?|\\n)?{_GAP}"  # perhaps on the next line
_JOINT = (
    rf"""(?P<pair>{_QUOTE}?,?{_NEXT}(?:"?[Tt]ype"?[:=] ?"\w{{1,16}}",?{_NEXT})?"""
    rf"{_QUOTE}?(?:Parameter)?[Vv]alue{_QUOTE}?{_GAP}[:=]{_GAP})"
    rf"|(?P<element>(?:</(?:name|key)>{_NEXT}<(?:value|string)|\""
    r'|(?: [\w:]{1,20}="[^"\n]{0,80}")?)>(?:<!\[CDATA\[)?(?=[^<\n]{1,2000}+</))'
    rf"|(?P<below>:{_GAP}[|>][-+]?\r?\n[-+]?{_GAP})"
    rf"|(?P<typed>:{_GAP}[&A-Za-z][\w\[\]' |]{{1,24}}? = (?=[\"'])| string = (?=\"))"
    r"|(?P<default>:-)"
    rf"|(?P<assign>{_QUOTE}?\]?{_GAP}(?:=>|[:?]=|=(?![=~])|:(?!:)|：|%3[Dd]){_GAP})"
    rf"|(?P<argument>{_QUOTE},{_GAP}(?={_QUOTE})|\((?=[\"'])| ===? (?=[\"']))"
    rf"|(?P<space> is:? | -> | \d: |{_GAP}[|│]{_GAP}|[ \t]{{1,40}}+)"
)
_NAME_END = r"[\w-]{0,60}+(?:\.(?:value|\d+))?"
_NAME_START = r"(?:[\w.-]{0,80}?)(?:(?=[nt]\\)|(?=[0-9A-F]{2}%)|(?![\w.-]))"  # on reversed text
_NAME_CHARACTERS = f"{string.ascii_letters}{string.digits}_.-"
_ZEROS = str.maketrans(string.digits, "0" * 10)
_OPENING = r"""(?:[bruf@LN$]|u8)?(\\{0,7})("{3}|["'`])|&quot;"""
_SCHEME = r"(?i:bearer|basic|token|api-?key|bot|negotiate|ntlm|key|ssws) +(?=\S)"
_LONGEST_RESCAN = 200  # of a value that is no secret, in search of fields inside it

# A bare value runs to a space, unless the next field or the end of an enclosing string comes first.
_BARE = (
    r"""(?:(?![;&,"'`\\<])[!-~\xc0-\u052f]"""
    r"""|[;,](?![\s"'\\;}\]]|$|[\w.-]{1,40}+(?:[=:]|(?: \w{1,20}+){1,2}=))"""
    r"""|&(?![\w.-]{1,40}+=|amp;|quot;|&\s)"""
    r"""|["'`](?=[\w!@#$%^&*(])|\\(?![\\"'nrt\s]|u00|$)|<(?!/|br))*+"""
)
_IN_QUERY = r"""(?:[^\s&#"'`\\<>)]|\)(?=[\w%]))*+"""
_COOKIE = r"""(?:; ?)?([\w.%-]++)=("[^\s";]++"(?=;|\s|$)|[^\s;"'\\]*+)"""
_COOKIE_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite")


def find_fields(text: str, hits: Iterable[tuple[int, str]]) -> Iterator[tuple[int, int]]:
    """The secret values of fields, given where each keyword starts, in order."""
    searched = name_end = 0
    after_stem, rest_of_name, joint_at = (
        compiled(pattern).match for pattern in (_AFTER_STEM, _NAME_END, _JOINT)
    )
    for position, word in hits:
        if word not in KEYWORDS or position < name_end:
            continue
        if word in _STEMS and not after_stem(text, position + len(word)):
            continue
        rest = rest_of_name(text, position)
        name_end = (rest.end() if rest else position) + len(word) * (word in _CHINESE)
        joint = joint_at(text, name_end)
        if not joint or joint.end() < searched:
            continue
        line = text[max(0, position - 120) : position].rpartition("\n")[2]
        lead = line.rstrip(_NAME_CHARACTERS)
        line = lead.translate(_ZEROS) + line[len(lead) :]
        field, strength = _read_field(line, text[position:name_end], joint[0], joint.lastgroup)
        if strength:
            spans, end = _read_value(text, joint.end(), field, strength)
            yield from spans
            searched = max(searched, end if spans else end - _LONGEST_RESCAN)


def _end(pattern: str, text: str, start: int) -> int:
    match = compiled(pattern).match(text, start)
    return match.end() if match else start


@lru_cache(1024)
def _read_field(line: str, rest: str, joint: str, kind: str | None) -> tuple[Field, Strength]:
    """The field whose keyword follows `line`, and starts the `rest` of its name.

    Which digits stand before a name does not matter. Given as zeros, they let the lines of a log
    share one answer.
    """
    start = len(line) - _end(_NAME_START, line[::-1], 0)
    before, name = line[:start], line[start:] + rest
    if name[-2:] in _CHINESE:
        name = _CHINESE[name[-2:]]
    elif before.endswith(" ") and name.lower() in ("key", "token") and "=" not in joint:
        word = compiled(r"[A-Za-z]+ $").search(before[-20:])
        name = word[0].lower() + name if word and word[0] != "ENV " else name  # API key: ...
    field = Field(before, name, joint, kind or "")
    return field, strength_in(field)


def _read_value(
    text: str, start: int, field: Field, strength: Strength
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
    is_quoted, has_scheme = closing is not None, after_scheme > start
    if has_scheme and is_header:
        strength = Strength.CERTAIN if len(value) >= 12 else Strength.LIKELY
    if not is_secret_value(value, rest, field, strength, is_quoted, has_scheme):
        return [], end
    spans = [(after_scheme, end)]
    if changed := compiled(r'" -> "([^"\n]{1,200})"').match(text, end):  # in a plan of changes
        spans.append(changed.span(1))
    return spans, end


def _closes_string(field: Field, opening: re.Match[str]) -> bool:
    """Whether the quote after the joint ends a string, as in `"password=" + password`."""
    quote = opening[2]
    if not quote or quote in field.joint or opening[1]:
        return False
    is_inside = compiled(r"\\.").sub("", field.before).count(quote) % 2
    code_follows = compiled(r"""[\s,;:)\]}+.%"'`]|$""").match(opening.string, opening.end())
    return bool(is_inside and (code_follows or field.kind == "space"))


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


def _bare_end(text: str, start: int, field: Field) -> int:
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
        needs = ValueKind.MIXED if is_session or len(value) >= 8 else ValueKind.RANDOM
        needs = ValueKind.WORDS if is_session and len(value) >= 12 else needs
        if name not in _COOKIE_ATTRIBUTES and kind_of(value) >= needs:
            spans.append(cookie.span(2))
        start = cookie.end()
    return spans, start
