"""Makes outside text safe to show: no secrets, no control characters, valid Unicode.

Every pattern starts at a word boundary or a literal and bounds what it may re-read, so that
hostile text costs linear time.
"""

import re
from collections.abc import Iterator
from typing import Any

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
}
# In a JSON log a line break is the two characters `\n`, which must count as a boundary. So must `%3D`.
_AFTER_ESCAPE = r"(?<=\\[nrt])|(?<=%[0-9A-F]{2})"
_START = rf"(?:(?<![A-Za-z0-9])|{_AFTER_ESCAPE})"
_KEY_EDGE = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_SECRET_NAME = r"(?:secret|passw(?:or)?d|token|(?:api|access|account|secret|private)[_-]?key)"

_PATTERNS = [
    # Up to the END line or, where that was cut off, for as long as the text looks like a key.
    (
        "private key",
        rf"(?P<secret>-----BEGIN{_KEY_EDGE}(?:(?:(?!-----[BE])[\s\S]){{0,16384}}-----END{_KEY_EDGE}"
        r"|(?:(?:[\s>+-]|\\[nr]){1,20}[A-Za-z0-9+/=]{16,})*))",
    ),
    # A diff hunk or a line range can show the middle of a key without either edge.
    (
        "private key",
        r"(?m)^(?:@@ [-+\d, ]{1,40} @@ |[ +-]?[ \t]{0,20}[\"']?)(?=\S{0,75}[a-z])(?=\S{0,75}[G-Z])"
        r"(?P<secret>(?=\S{0,75}\d)[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6}){0,2}|[A-Za-z0-9+/]{14,75}={1,2})"
        r"(?:\\n)?[\"']?[ +,]{0,3}\r?$",
    ),
    (
        "private key",
        rf"(?m)^[ +-]?[ \t]{{0,20}}(?P<secret>[A-Za-z0-9+/=]{{4,76}})\r?\n[ \t+-]{{0,20}}-----END{_KEY_EDGE}",
    ),
    ("JWT", rf"(?:(?<![\w-])|{_AFTER_ESCAPE})(?P<secret>eyJ[\w-]{{8,}}\.[\w-]{{8,}}\.[\w-]*)"),
    ("password in a URL", r"://[^\s:/]{0,100}:(?!\d{1,5}[,;\"'`)])(?P<secret>[^\s/\"'`]{1,256})@"),
    ("password in a URL", r"(?i)[?&;](?:passw(?:or)?d|pwd)=(?P<secret>[^\s&;\"'`)]{1,256})"),
    ("credential", r"(?i)\b(?:bearer|authorization: basic) (?P<secret>(?=\S{0,60}[\d=])[\w.~+/=-]{16,})"),
    (
        "credential",
        rf"(?i){_SECRET_NAME}\\?[\"'`]? {{0,3}}[:=] {{0,3}}\\?[\"'`]?"
        r"(?P<secret>(?=[\w+/=-]{0,60}\d)(?=[\w+/=-]{0,60}[a-z])[\w+/=-]{20,})",
    ),
]
_RULES = [(kind, re.compile(pattern, re.ASCII)) for kind, pattern in _PATTERNS]
_TOKEN_KINDS = list(_TOKENS)
_TOKEN = re.compile(f"{_START}(?:{'|'.join(f'({pattern})' for pattern in _TOKENS.values())})", re.ASCII)
_PLACEHOLDER = re.compile(
    r"\$\{.*|\$[A-Z_]+|[<{\[].*[>}\]]|%\S*[s%]|[*.]+|[A-Z]+(?:_[A-Z]+)+"
    r"|(?i:pass(?:word|wd)?|pwd|token|(?:[a-z0-9]{1,10}[_-]){0,3}(?:x{4,}|your[_-].*))|AKIAX{16}"
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def _secrets(text: str) -> list[tuple[int, int, str]]:
    found = [(*match.span(), _TOKEN_KINDS[(match.lastindex or 1) - 1]) for match in _TOKEN.finditer(text)]
    found += [(*match.span("secret"), kind) for kind, rule in _RULES for match in rule.finditer(text)]
    merged: list[tuple[int, int, str]] = []
    for start, end, kind in sorted(found):
        if _PLACEHOLDER.fullmatch(text, start, end):
            continue
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
        else:
            merged.append((start, end, kind))
    return merged


def secret_lines(text: str) -> Iterator[tuple[int, str]]:
    """The line number and kind of each secret."""
    line, position = 1, 0
    for start, _, kind in _secrets(text):
        line += text.count("\n", position, start)
        position = start
        yield line, kind


def redact(text: str) -> str:
    """Replaces secrets and keeps their line breaks, so that line numbers still hold."""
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
    """Redacts, and spells out whatever a terminal would act on."""
    return _CONTROL.sub(_escape, redact(text).replace("\r\n", "\n"))


def printable_tree(value: Any) -> Any:
    """`printable` over every string of a JSON value."""
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, dict):
        return {printable_tree(key): printable_tree(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [printable_tree(item) for item in value]
    return value
