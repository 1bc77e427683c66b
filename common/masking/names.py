"""Judges whether a name, of a variable, a field or a flag, says that its value is a secret."""

from enum import IntEnum
from functools import lru_cache

from ctxkeep.common.masking.values import words_of
from ctxkeep.common.text.patterns import compiled


class Strength(IntEnum):
    """How firmly a name says "secret"."""

    NONE = 0  # CACHE_KEY, TOKEN_URL
    POSSIBLE = 1  # STRIPE_KEY
    LIKELY = 2  # token
    CERTAIN = 3  # DB_PASSWORD, apiKey


def word_set(words: str) -> frozenset[str]:
    """The words of a list that is written with spaces."""
    return frozenset(words.split())


_PASSWORD = (
    r".*pass(?:word|wd|phrase|code)|(?:db|pg|ssh|store|key|require|root|bind|admin|user|smtp|mysql)"
    r"(?:pass|pwd?)|masterauth"
)
_SHORT_FOR_PASSWORD = word_set("pass pwd pw psw pswd psk")
_WEAK_NOUNS = word_set("auth cookie credential credentials")
_JOINED = r"(\w+?)(key|token|secret)"
# Words that turn "key" or "token" into a credential.
_GRANTS = word_set(
    """api secret access private priv signing encryption encrypt master account license licence app
    application auth shared preshared subscription admin hmac jwt refresh bearer oauth security bot
    personal deploy webhook unseal consumer crypto aes client session service"""
)
_AMBIGUOUS_KEYS = word_set("app application account client session service admin shared access")
# Words that, just before one of these nouns, make it something else.
_OTHER_KEYS = word_set(
    """cache public pub publishable sort partition primary foreign unique idempotency routing row
    range hash object lookup index group map dedup lock gpg pgp host site project issue translation
    message state config meta hot short shortcut bucket next start end first last websocket socket
    concurrency restore artifact build"""
)
_OTHER_TOKENS = word_set(
    """page next prev previous continuation pagination cursor sync resume cancel cancellation change
    idempotency start end bos eos pad unk sep cls mask stop first last unexpected"""
)
_OTHER_PASSES = word_set(
    "first second last final single multi render shader by low high band compiler tests"
)
# Words that make the whole name a statement about a secret.
_STATEMENTS = word_set(
    """is has use uses show hide allow enable disable ask prompt forgot invalid wrong missing err
    error errors min max num no need needs label msg help public existing"""
)
# Words after the noun that still mean the secret itself.
VARIANTS = word_set(
    """prod production dev development staging stage test live local old new current value val
    base b hex raw plain plaintext text data string str confirm confirmation v"""
)
# Words after the noun that mean something about the secret.
_ATTRIBUTES = word_set(
    """url uri endpoint host port server domain file filename path dir directory folder location
    name names id ids arn ref type kind format prefix suffix header field param env var length len
    size count limit ttl timeout expiry expires expiration lifetime age mode method algorithm alg
    provider backend store manager helper command cmd sock socket user username email issuer
    audience scope scopes version enabled disabled required policy pattern regex label fingerprint
    hash sha digest checksum region project namespace vault ring usage separator template"""
)


def is_secret_name(name: str) -> bool:
    """Whether an environment variable of this name may hold a secret."""
    return name != "PWD" and strength_of("_".join(words_of(name)).upper()) > Strength.NONE


@lru_cache(maxsize=1024)
def strength_of(name: str) -> Strength:
    """How firmly the name says that its value is a secret."""
    words = [word for word in words_of(name) if not word.isdigit()]
    if (
        not _STATEMENTS.isdisjoint(words_of(name.replace(" ", ".").rpartition(".")[2])[:1])
        or "public" in words[-3:]
    ):
        return Strength.NONE
    while len(words) > 1 and words[-1] in VARIANTS:
        words.pop()
    if not words:
        return Strength.NONE
    is_variable = name.isupper()
    if strength := _strength_of_last(words, is_variable):
        return strength
    if is_variable and _ATTRIBUTES.isdisjoint(words[1:]):  # TOKEN_GITHUB, API_KEY_FOR_CI
        inner = max(_strength_of_last(words[:end], False) for end in range(1, len(words) + 1))
        return min(inner, Strength.POSSIBLE)
    return Strength.NONE


def _strength_of_last(words: list[str], is_variable: bool) -> Strength:
    noun, before = words[-1], words[-2] if len(words) > 1 else ""
    if compiled(_PASSWORD).fullmatch(noun):
        return Strength.CERTAIN
    if joined := compiled(_JOINED).fullmatch(noun):
        if joined[2] == "key" and joined[1] not in _GRANTS and not joined[1].endswith("api"):
            return Strength.NONE  # MONKEY
        before, noun = joined.groups()
    if noun == "secret":
        return Strength.CERTAIN if before in _GRANTS or is_variable else Strength.LIKELY
    if before in {"key": _OTHER_KEYS, "token": _OTHER_TOKENS, "pass": _OTHER_PASSES}.get(noun, ()):
        return Strength.NONE
    if noun in _SHORT_FOR_PASSWORD:
        return Strength.CERTAIN if before and is_variable else Strength.LIKELY
    if noun == "token":
        return Strength.CERTAIN if before in _GRANTS else Strength.LIKELY
    if noun == "key" and (before in _GRANTS or before.endswith("api")):
        is_ambiguous = before in _AMBIGUOUS_KEYS and "secret" not in words
        return Strength.LIKELY if is_ambiguous else Strength.CERTAIN
    if noun == "key":
        return Strength.POSSIBLE if is_variable else Strength.NONE
    if noun == "authorization":
        return Strength.LIKELY
    return Strength.POSSIBLE if noun in _WEAK_NOUNS else Strength.NONE
