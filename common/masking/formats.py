"""Finds credentials by their form: services' tokens, and passwords in URLs and command lines."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ctxkeep.common.masking.values import ValueKind, is_words, kind_of
from ctxkeep.common.text.patterns import compiled


class _Format(NamedTuple):
    starts: list[str]  # the pattern is made from these, and is tried only where one of them is
    pattern: str  # its last group that matches is the secret
    needs: ValueKind | None  # None for a token, which only has to be no placeholder or name


# The start of a word, also after a diff's sign, or an escape in JSON or in a URL.
_WORD_START = r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=-)(?<![\w-]-))"
_ARGUMENT = r"""(?:'([^'\n]{1,200})'|"([^"\n]{1,200})"|([^\s'"`\\;|<-][^\s'"`\\;|<]{0,200}))"""
_USER = r"""['"]?[\w.@+\\-]{0,100}+:(?!//)([^\s'"`\\]{1,200}+)"""


def _format(starts: str, pattern: str, needs: ValueKind | None = ValueKind.WORDS) -> _Format:
    """A format whose pattern has `<START>` for any of the `starts`, which are between commas."""
    words = starts.split(",")
    choice = "|".join(map(re.escape, words))
    return _Format(words, pattern.replace("<START>", f"(?:{choice})"), needs)


def _token(prefixes: str, body: str) -> _Format:
    return _format(prefixes, rf"{_WORD_START}(<START>{body})(?![\w-])", None)


def _option(programs: str, option: str, argument: str = _ARGUMENT) -> _Format:
    """An option that takes a password, but only in these programs."""
    program = r"(?<![A-Za-z])(?=<START>)[a-z0-9-]{4,16}+"
    return _format(programs, rf"{program}(?: ++[^\s|;&]{{1,200}}+){{0,16}}? {option}{argument}")


# A short prefix also occurs in random base64, so such a token has a length that its lines do not.
_FORMATS = (
    _token("ghp_,gho_,ghu_,ghs_,ghr_,gsk_,npm_,hf_", r"[A-Za-z0-9]{20,56}"),
    _token("github_pat_", r"\w{22,}+"),
    _token("glpat-,glcbt-,glptt-", r"[\w-]{20,}+(?:\.\w\w\.\w{9})?"),
    _token("glrt-,gldt-", r"[\w-]{20,56}"),
    _token("xoxa-,xoxb-,xoxe-,xoxp-,xoxr-,xoxs-,xapp-", r"(?:\d[\w-]{9,}+|[\w-]{10,56})"),
    _token("sk_live_,sk_test_,rk_live_,rk_test_,whsec_", r"[A-Za-z0-9]{16,}+"),
    _token("sk-", r"(?:proj-|ant-|or-v1-|svcacct-|admin-)[\w-]{20,}+"),
    _token("sk-", r"(?:(?=[\w-]{0,40}?[A-Za-z0-9]{12})[\w-]{20,56}|[A-Za-z0-9]{64})"),
    _token("AIza", r"(?<![\w+/][+/]AIza)[\w-]{35,40}(?![+/=])"),
    _token("AKIA,ASIA", r"[A-Z0-9]{16}"),
    _token("ya29.", r"(?:\w\.)?[\w-]{30,}+"),
    _token("GOCSPX-,dckr_pat_", r"[\w-]{20,}+"),
    _token("SG.", r"[\w-]{22}\.[\w-]{43}"),
    _token("pypi-AgE", r"[\w-]{30,}+"),
    _token("AGE-SECRET-KEY-1", r"[A-Z0-9]{50,}+"),
    _token("eyJ", r"[\w-]{8,}+\.eyJ[\w-]{4,}+\.[\w-]{8,}+"),
    _token("shpat_,dop_v1_", r"[0-9a-f]{32,64}"),
    _format("hooks.slack.com/services/", r"<START>\w{1,20}/\w{1,20}/(\w{20,}+)", ValueKind.MIXED),
    _format("/webhooks/", r"<START>\d{17,20}/([\w-]{60,}+)", ValueKind.RANDOM),
    _format(
        ":AA", r"(?<=\d{6})(?=<START>):([\w-]{32,40})(?![\w-])", ValueKind.MIXED
    ),  # Telegram's bots
    _format("bearer ", r"(?i:<START>)([\w.~+/-]{16,}+=*+)", ValueKind.RANDOM),
    _format("identified ", r"(?i:<START>(?:with \w{1,40} )?by) '([^'\n]{1,200})'"),
    _format("oracle:thin:", r"<START>\w{1,40}/([^\s@]{1,200})@"),
    _format("-u ,--user ,--user=", r"(?<!\S)<START>" + _USER, ValueKind.MIXED),
    _format("sshpass -p", "<START> ?" + _ARGUMENT),
    _option("curl ", "(?:-[a-zA-Z]{0,4}[uU]|--user|--proxy-user)[ =]", _USER),
    _option("mysql,mariadb ,mariadb-", "-p"),
    _option("login ,mongo ,mongosh ,mongodump ,mongorestore ", "-p "),
    _option("openssl ", "-pass(?:in|out|word)? pass:"),
    _option("redis-cli", "-a "),
    _option("sqlcmd", "-P ?"),
    _option("ldapsearch,ldapadd,ldapmodify,ldapdelete,ldapwhoami", "-w "),
)
KEYWORDS = {
    start.lower(): [form for form in _FORMATS if start in form.starts]
    for each in _FORMATS
    for start in each.starts
}

_SLASHES = r":(?://|\\/\\/)"
_URL_PASSWORD = (
    rf"{_SLASHES}(?:[^\s:/\"'<>?#]*+:([^\s/\"'<>]+)"
    r"|[\w.%+-]*+:(\d*+[A-Za-z][A-Za-z0-9+]*+/[A-Za-z0-9+/=]*+)"  # base64, left unquoted
    r"|(?<!ssh://)(?P<user>[\w-]{20,}+):?)@(?!sha\d+:)"
)
_GO_PASSWORD = r"(?<![^\s\"'=`(])[\w.-]{1,64}+:([^\s\"'`]{1,200}?)@(?:tcp|unix)\("
_SLUG = r"(?:(?:[a-z]{1,15}\d{0,2}|[A-Z]{1,15}|\d{1,8}[a-z]?)(?:[-_]+|$))++"
_NO_PASSWORD = (
    r"\d+[?#,;].*"  # a port, with an address later in the query
    r"|(?i:(?:my|the|user|db)?[-_]?(?:pass(?:word|wd|phrase)?|pwd?|token|key|name))|[A-Z_]+"
)


def find_formats(text: str, hits: Iterable[tuple[int, str]]) -> Iterator[tuple[int, int]]:
    """The secrets in a known format, given where each keyword starts, in order."""
    searched = 0
    for start, word in hits:
        if start < searched:
            continue
        for form in KEYWORDS.get(word, ()):
            if match := compiled(form.pattern).match(text, start):
                group = match.lastindex or 0
                if _is_secret(match[group], form.needs):
                    yield match.span(group)
                if form.needs is None:
                    searched = match.end()


def _is_secret(value: str, needs: ValueKind | None) -> bool:
    if needs is not None:
        return kind_of(value) >= needs and not compiled(_NO_PASSWORD).fullmatch(value)
    body = compiled(r"^[A-Za-z]{2,6}[-_]").sub("", value[:200])
    if compiled(r"[xX]{8}|0{16}").search(body):
        return False
    if value.startswith("xox"):
        return any(map(str.isdigit, body))
    if value.startswith(("sk-", "hf_", "npm_")) and is_words(body):  # names start so too
        return False
    return not compiled(_SLUG).fullmatch(body)


def find_url_passwords(text: str) -> Iterator[tuple[int, int]]:
    """The passwords in `scheme://user:password@host`, and in Go's `user:password@tcp(host)`."""
    if "@" not in text:
        return
    is_go = compiled(r"@(?:tcp|unix)\(").search(text)
    for pattern in (_URL_PASSWORD, _GO_PASSWORD) if is_go else (_URL_PASSWORD,):
        for match in compiled(pattern).finditer(text):
            group = match.lastindex or 0
            needs = ValueKind.RANDOM if match.lastgroup == "user" else ValueKind.WORDS
            if _is_secret(match[group], needs):
                yield match.span(group)
