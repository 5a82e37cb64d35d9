"""Make outside text safe to show: no secrets, no control characters, valid Unicode.

This module knows secrets by their shape. `labels` and `layouts` find them by their place, and `values` weighs
how sure a place is against how its value looks. `escapes` lets them all read through escaped text.

Every pattern starts at a word boundary or a literal and bounds what it may read again, so that hostile text
costs linear time.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from handoff_pickup.redaction.escapes import Span, readings
from handoff_pickup.redaction.labels import labelled_secrets
from handoff_pickup.redaction.layouts import secrets_in_commands, secrets_in_layouts
from handoff_pickup.redaction.values import is_odd, is_placeholder, is_placeholder_or_path, lazy_pattern

MARK = "[REDACTED]"

_TOKENS = {
    "AWS access key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "Google credential": r"AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}",
    "Alibaba or Tencent Cloud key": r"LTAI[A-Za-z0-9]{12,}|AKID[A-Za-z0-9]{28,}",
    "DigitalOcean token": r"do[opr]_v1_[a-f0-9]{40,}",
    "GitHub token": r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}",
    "GitLab token": r"gl(?:pat|dt|rt|ptt|cbt|oas)-[\w-]{20,}(?:\.[\w-]+)*",
    "Atlassian token": r"AT(?:ATT|CTT|BB)[\w=-]{24,}",
    # A long unbroken run tells a key from a branch such as `sk-learn-upgrade-to-version-2`.
    "model provider key": r"sk-(?:ant-[a-z]+\d\d|proj|svcacct|admin|or-v1)-[\w-]{16,}"
    r"|sk-[\w-]{0,40}?[A-Za-z0-9]{20}[\w-]*|(?:hf_|gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{30,}",
    "Slack token": r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}|hooks\.slack\.com/services/[\w/]{20,}",
    "Stripe key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}",
    "SendGrid key": r"SG\.[\w-]{16,64}\.[\w-]{16,}",
    "package registry token": r"npm_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}|dckr_pat_[\w-]{20,}",
    "Vault token": r"hv[sb]\.[\w-]{24,}",
    "age key": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    "password hash": r"\$(?:2[aby]|apr1|[156y]|argon2i?d?)\$[\w./$=,+]{20,}",
    "webhook address": r"discord(?:app)?\.com/api/webhooks/\d+/[\w-]{30,}",
}
_TOKEN_KINDS = list(_TOKENS)
# One pattern for all tokens, with one group for each kind, so that the text is searched once.
_TOKEN = lazy_pattern(f"(?<![A-Za-z0-9]) (?: {'|'.join(f'({each})' for each in _TOKENS.values())} )")
# What follows "-----BEGIN" or "-----END". Example: " RSA PRIVATE KEY-----".
_KEY_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE\ KEY(?:\ BLOCK)?-----"


# In each of these, the group `secret` is what gets replaced.
_WHOLE_KEY = lazy_pattern(rf"""
    (?P<secret> -----BEGIN{_KEY_LABEL}
      (?: (?:(?!-----[BE])[\s\S]){{0,16384}} -----END{_KEY_LABEL}   # up to the END line
        | (?: [\s>+-]{{1,20}} [A-Za-z0-9+/=]{{16,}} )*            # or, without one, all lines of base64
      )
    )
""")
# A diff hunk or a line range can show the middle of a key, with neither its BEGIN nor its END line.
_LINE_OF_KEY = lazy_pattern(r"""(?m)
    ^(?: @@\ [-+\d,\ ]{1,40}\ @@\  | [\ +-]?[\ \t]{0,20}["']? )     # a hunk's header, or a line's margin
    (?=\S{0,75}[a-z]) (?=\S{0,75}[G-Z])                             # mixed case, so not a hex hash
    (?P<secret>
        (?=\S{0,75}\d) [A-Za-z0-9+/]{64} (?:[A-Za-z0-9+/]{6}){0,2}  # a full line: 64, 70 or 76 long
      | [A-Za-z0-9+/]{14,75} ={1,2}                                 # the padded last line
    )
    ["']? [\ +,]{0,3} \r?$                                          # the end of a string in source code
""")
_END_OF_KEY = lazy_pattern(rf"""(?m)
    ^[\ +-]?[\ \t]{{0,20}} (?P<secret>[A-Za-z0-9+/=]{{4,76}}) \r?\n [\ \t+-]{{0,20}} -----END{_KEY_LABEL}
""")
_JWT = lazy_pattern(r"(?<![\w-]) (?P<secret>eyJ[\w-]{8,} \.[\w-]{8,} \.[\w-]*)")
_SHAPES = {_WHOLE_KEY: "private key", _LINE_OF_KEY: "private key", _END_OF_KEY: "private key", _JWT: "JWT"}

_WORD = lazy_pattern(r"[\w!@#$%^&+~-]{6,}")
_PLAIN_WORD = lazy_pattern(r"[\w./-]*+")
# Control characters but tab and newline, line separators, bidirectional controls, and lone surrogates.
_CONTROL = lazy_pattern(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class _Secret(NamedTuple):
    start: int
    end: int
    kind: str


class SecretLine(NamedTuple):
    line: int
    kind: str


def _by_shape(text: str) -> Iterator[_Secret]:
    for match in _TOKEN().finditer(text):
        if not is_placeholder(match[0]):
            yield _Secret(match.start(), match.end(), _TOKEN_KINDS[(match.lastindex or 1) - 1])
    for pattern, kind in _SHAPES.items():
        for match in pattern().finditer(text):
            start, end = match.span("secret")
            if not is_placeholder_or_path(text, start, end):
                yield _Secret(start, end, kind)


def _by_place(text: str) -> Iterator[_Secret]:
    if _PLAIN_WORD().fullmatch(text):  # as most of a response's strings are. It has no room for a label.
        return
    placed = [*labelled_secrets(text), *secrets_in_layouts(text), *secrets_in_commands(text)]
    # What one line gives away as a secret is one on the other lines too.
    if known := {text[start:end] for start, end in placed if is_odd(text[start:end])}:
        placed += [Span(*word.span()) for word in _WORD().finditer(text) if word[0] in known]
    yield from (_Secret(start, end, "credential") for start, end in placed)


def _secrets(text: str) -> list[_Secret]:
    """List the secrets in every reading of the text, in order. Merge those that overlap."""
    found = [
        _Secret(*reading.as_written(Span(start, end)), kind)
        for reading in readings(text)
        for start, end, kind in (*_by_shape(reading.text), *_by_place(reading.text))
    ]
    merged: list[_Secret] = []
    for secret in sorted(found, key=lambda secret: secret.start):
        if merged and secret.start < merged[-1].end:
            previous = merged.pop()
            merged.append(previous._replace(end=max(secret.end, previous.end)))
        else:
            merged.append(secret)
    return merged


def secret_lines(text: str) -> Iterator[SecretLine]:
    """Yield the line number and kind of each secret."""
    line, position = 1, 0
    for secret in _secrets(text):
        line += text.count("\n", position, secret.start)
        position = secret.start
        yield SecretLine(line, secret.kind)


def secret_values(text: str) -> set[str]:
    """Return the secrets as they are written, to find them again in values that were parsed from the text."""
    return {text[start:end] for start, end, _ in _secrets(text)}


def redact(text: str) -> str:
    """Replace secrets and keep their line breaks, so that line numbers still hold."""
    pieces, position = [], 0
    for start, end, _ in _secrets(text):
        pieces += [text[position:start], MARK, "\n" * text.count("\n", start, end)]
        position = end
    return "".join(pieces) + text[position:]


def _escape(match: re.Match[str]) -> str:
    point = ord(match[0])
    if 0xDC80 <= point <= 0xDCFF:  # a byte of a file name that is not UTF-8
        point -= 0xDC00
    return f"\\x{point:02x}" if point < 256 else f"\\u{point:04x}"


def printable(text: str) -> str:
    """Redact, and spell out whatever a terminal would act on."""
    return _CONTROL().sub(_escape, redact(text).replace("\r\n", "\n"))


# Answers repeat their keys, names and paths, and looking for secrets costs more than all else in a list.
_printable_again = lru_cache(maxsize=8192)(printable)
_LONGEST_REMEMBERED = 300


def printable_tree(value: Any) -> Any:
    """Apply `printable` to every string of a JSON value."""
    if isinstance(value, str):
        return _printable_again(value) if len(value) <= _LONGEST_REMEMBERED else printable(value)
    if isinstance(value, dict):
        return {printable_tree(key): printable_tree(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [printable_tree(item) for item in value]
    return value
