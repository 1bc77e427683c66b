"""Judges how much a value looks like a secret, whatever stands beside it."""

from enum import IntEnum

from ctxkeep.common.text.patterns import compiled


class ValueKind(IntEnum):
    """What a value looks like. The less its surroundings say "secret", the more it has to."""

    STAND_IN = 0  # a placeholder, a reference, a path, a version
    WORDS = 1  # swordfish, which could as well be a name
    MIXED = 2  # hunter2
    RANDOM = 3  # 16 or more characters that a machine chose


_REFERENCE = (
    r"\$\{[\w{ !#]|\$\([\w( '\"]|\{\{|\{%|<%|<\?|#\{\w|%\(\w+\)|%\{\w|\\\(\w+\)"  # interpolation
    r"|\{(?:[A-Za-z_][a-z_.]*\d?|[A-Z_]+|\d?)(?:[!:][\w<>.]*|[\[(].*)?\}"
    r"|^\{[A-Za-z_.]+(?:\}|$|[\[(])"
    r"|^(?:[a-z]*[-_:=/ ]?%[-#+\d.$]*[svdqrx@])+$|^%\w+%$|^%[a-z_.():]+%$|^@[A-Za-z_]+@$|^__\w+__$"
    r"|^<.*>$|^\[[a-z]+\]+$|^[a-z]+\]$|^<[A-Za-z_ -]+$"
    r"|^\[[A-Za-z_ .-]*\]$|^\([A-Za-z_ -]*\)?$|^\(\(.*\)\)$"
    r"|\*\*\*|\.\.\.|…|•|[xX]{5}|^(?:\w+[-_])?[xX]+$|\[MASKED\]"  # already hidden
    r"|^\^.*\$$|\[\^|\[[aA0]-[zZ9]|\[\\x|\\[sSwd][*+]"  # a regular expression
    r"|^(?:ENC[\[(]|[au]rn:|vault:|env:|file:|ref\+|projects/)|^[a-z][a-z0-9+]*://|^&(?:lt|#x3C);|\[-?\d+\]\."
)
_VARIABLE = r"\\?\$(?:\d$|[@*]$|([A-Za-z_]\w*+)(?:$|[-.:/\[(@]|\$[A-Z]))"
_NOT_TEXT = (
    r"[\^~<>=v ]*(?:\d{1,3}|20\d\d)(?:\.[\dx*]+)+(?:[-+ .,:(_a-z].*)?"
    r"|-?\d{1,3}|-\d+|\d{1,3}(?:_\d{3})+"
    r"|-?0[xX][\dA-Fa-f]{1,16}[uUlL]*"
    r"|[\d.]+(?::\d+)+|\d{1,6}(?:ms|s|m|h|d|px|em|L|U)|\d{4}-\d\d-\d\d.*|#[\dA-Fa-f]{6}|(?:\\+(?:x\w\w|u\w{4}|\w))+"
    r"|sha\d+[-:].*|[\w.+-]+@[a-z-]+(?:\.[a-z-]+)*\.(?:com|org|net|io)"
    r"|[\w.-]+\.(?:pem|key|json|txt|ya?ml|crt|p12|pfx|jks|pub|env|html?|[jt]sx?|py|rb|go|php|md|h|c)"
)
_PATH = r"(?:~|\.\.?|[A-Za-z]:)?[/\\]|[\w .~/\\-]*[/\\][\w .-]*\.\w{1,8}$"
_PLACEHOLDER = (
    r"your|change[-_ ]?(?:me|this|it)|replace|placeholder|redacted|example|dummy|insert|todo"
    r"|[-_ ]here$|^(?:masked|hidden|filtered|sensitive)$"
)
_TERM = (
    r"(?i)base(?:32|58|64)|b64|utf-?(?:8|16)|sha-?(?:2\d\d|384|512|[12])|md5|u?int(?:8|16|32|64)"
    r"|x\.?509|(?:ed|x|curve)(?:25519|448)|oauth[12]|pkcs#?\d\d?|aes-?\d{3}|pbkdf2|argon2|ipv[46]"
    r"|rsa-?\d{4}|(?:sec|nist)?p(?:256|384|521)|chacha20|poly1305|\\u[0-9a-f]{4}"
    r"|(?-i:^[Vv]\d(?=[A-Z][a-z]{3})|(?<=[a-z]{3})U(?:8|16|32|64)$)"
    r"|(?<![a-z0-9])(?:k8s|s3|ec2|v\d|[uif](?:8|16|32|64)|2fa|tls1\d?|krb5|asn1)(?![a-z0-9])"
)
_CODED = r"\d[A-Za-z]|[a-z][A-Z]+[a-z]{0,2}[A-Z]|[A-Za-z]\d{3}|\d{16}|[a-z]{16}"
_SPOKEN = (
    r"(?!.*[^aeiouy]{6}|.*(.)\1\1\1|.*q[^ul]|[a-f]{5})(?=.*[aeiouy])[a-z]{2,}"
    r"|db|ssh|ssl|tls|jwt|pwd?|https?"
)
_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"


def words_of(name: str) -> list[str]:
    """The words of a name in any style, such as `dbPassword` or `DB_PASSWORD`, in lower case."""
    return [word.lower() for word in compiled(_WORD).findall(name)]


def without_terms(value: str) -> str:
    """The value without terms such as `sha256`, whose digits are no sign of a password."""
    return compiled(_TERM).sub("", value)


def is_words(value: str) -> bool:
    """Whether the letters and digits make words, as in a name or a path, and not random text."""
    words = compiled(_WORD).findall(compiled(_TERM).sub("-", value[:200]))
    odd = [word for word in words if not compiled(_SPOKEN).fullmatch(word.lower())]
    size = sum(map(len, words))
    few_are_odd = 4 * sum(map(len, odd)) <= size and 3 * len(odd) <= len(words) + 3
    return few_are_odd and size >= 3 * len(words)


def is_path(value: str) -> bool:
    """Base64 has slashes too, but changes between capitals, small letters and digits far more."""
    if not compiled(_PATH).match(value[:300]) or compiled(r"[!#^&*?]|=$").search(value):
        return False
    longest = max(compiled(r"[^A-Za-z0-9+]").split(value), key=len)
    words = words_of(longest)
    return len(longest) < 12 or longest == longest.lower() or len(longest) > 3 * len(words)


def kind_of(value: str) -> ValueKind:
    """What the value looks like. Of a long one, the start decides."""
    value = value[:200]
    if len(set(value)) < 2 or not any(map(str.isalnum, value)):
        return ValueKind.STAND_IN
    is_random = _is_random(value)
    if _is_reference(value, is_random) or compiled(_NOT_TEXT).fullmatch(value) or is_path(value):
        return ValueKind.STAND_IN
    if is_random:
        return ValueKind.RANDOM
    bare = without_terms(value)
    if compiled(_PLACEHOLDER).search(value.lower()) and not compiled(r"[A-Za-z]\d").search(bare):
        return ValueKind.STAND_IN
    has_sign = compiled(r"\d|[A-Za-z][!@#$%^&*+]").search(bare)
    is_jumbled = len(value) >= 10 and len(compiled("[a-z][A-Z]").findall(value)) > 1
    is_mixed = (has_sign and not value.isdigit()) or (is_jumbled and not is_words(value))
    return ValueKind.MIXED if is_mixed else ValueKind.WORDS


def _is_random(value: str) -> bool:
    if len(value) < 16 or " " in value or is_words(value):
        return False
    if compiled(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}").search(value):
        return len(set(value)) > 5
    parts = compiled(r"[-_./:]").split(value)
    if len(value) < 3 * len(parts) or len(set(value)) < 6:
        return False
    is_coded = compiled(_CODED).search
    parts = list(map(without_terms, parts))
    return any(len(part) > 4 and is_coded(part) and not is_words(part) for part in parts)


def _is_reference(value: str, is_random: bool) -> bool:
    """Whether the value only points to a secret, or shows where one would stand."""
    if variable := compiled(_VARIABLE).match(value):
        name = variable[1] or ""
        is_name = compiled(r"[A-Z_]*\d*[A-Z_]*|[a-z_]*\d*[a-z_]*").fullmatch(name) or is_words(name)
        return bool(is_name) and not (is_random and len(name) < 4)
    found = compiled(_REFERENCE).search(value)
    # A generated password can hold any two or three signs by chance.
    is_chance = is_random and found and found.start() and found[0][0] in "${<#%[\\"
    return bool(found) and not (is_chance and not compiled(r"[{(][a-zA-Z_ .]{3}").search(value))
