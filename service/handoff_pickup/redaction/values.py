"""Read the value at a place, and judge whether it is a secret."""

import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import cache, partial
from typing import NamedTuple

from handoff_pickup.redaction.escapes import Span


class Odds(IntEnum):
    """The values that count as secrets in a place. Each level includes those before it."""

    RANDOM = 1  # only what no person would write, as after `key:`
    ODD = 2  # what is no word, number or commit, as in "the token is 9f3kq2x"
    WORD = 3  # any but a word that tells a state, or code, as after `Password:`
    ANY = 4  # any but a placeholder or a path, as after `--password`


def lazy_pattern(source: str) -> Callable[[], re.Pattern[str]]:
    """Compile a verbose pattern when it is first called for. Most texts need only a few."""
    return cache(partial(re.compile, source, re.ASCII | re.VERBOSE))


# How a value looks.

_PLACEHOLDER = lazy_pattern(r"""
      \$[{(].* | \$[A-Z_][A-Z_\d]* (?:/.*|\})? | \$(?:env:\w+|[a-z_]+|\d)  # ${TOKEN}, $(cat x), $TOKEN
    | [A-Z]+(?:_[A-Z]+)+                                      # DB_PASSWORD
    | [<{\[].*[>}\]] | \[REDACTED.* | \{\{.* | %\S*[s%]       # <token>, {token}, %s, %TOKEN%
    | [\W_]{0,3} | [*.•…-]+ | AKIAX{16} | [\w-]{1,12}(?:\.{3}|…)[\w-]*  # already masked or shortened
    | (?i: pass(?:word|wd)? | pwd | token | true | false | yes | no | on | off | null | none | nil )
    | (?i: (?:[a-z0-9]{1,10}[_-]){0,3} (?:x{3,}|your[_-].*) ) # ghp_xxxx, sk-your-key
    | [~^<>=v]{0,2} \d{1,3} \.\d{1,3} \.\d{1,3}               # the version of a package named auth-token
""")
_REST_OF_PATH = lazy_pattern(r"[\w./-]{0,300}")
_LONGEST_PATH = 500
# A word of a file's or a variable's name, which random text seldom is.
_NAME_WORD = lazy_pattern(r"""
      [a-z]{0,24} (?:\d{1,14}[a-z]{0,12})?                    # oauth2, i18n, 0001
    | [A-Z]{1,12} \d{0,3}                                     # README, S3
    | [a-z]{0,12} \d{0,2} (?:[A-Z]{1,4}[a-z]{2,16}\d{0,2}){1,6} # useOAuth2Token, JWTProvider
""")
_PATH_SHAPE = lazy_pattern(r"""
      (?! \w+/[a-zA-Z]+\d+$ )                   # not admin/hunter2
      [./~]{0,6} [a-z][a-z_-]{1,30} \d? / .*  # starts with a folder in lower case
    | .* / [^/]* \.[a-z]{1,10}                # has a folder and an extension
    | .* \.(?:py|[jt]sx?|go|rs|java|kt|rb|php|cs|sh|md|txt|json|ya?ml|toml|env|pem|key)  # a file's name
""")
CODE = lazy_pattern(r"""
      [&*!@$]? [A-Za-z_]\w*+ (?: (?:\??\.|->|::) [A-Za-z_]\w*+ )*+
        [(\[] [\w.:=,()\[\]{}*"'-]*+                          # secrets.token_hex(16), env[
    | [A-Za-z_]++ (?: (?:\??\.|->|::) [A-Za-z_]++ )+ !?       # form.password
    | [A-Z][a-z]+ < [A-Za-z]+ >? | ![A-Za-z]+ | [({\[] .?     # a type, a YAML tag, an opening bracket
    | (?:[a-z_]{3,}+|[A-Z_]{3,}+) = (?!=) [A-Za-z_.]*         # the next argument
    | .* \][(.] .* | (?: https?|file|op|arn|env ) : [^@]*     # a link, or where the secret is kept
""")
# What follows a label that reports on a secret, or declares its type.
STATE = lazy_pattern(r"""(?i)
      (?:un)? (?: changed | set | hashed | encrypted | tested | verified | known | blocked ) | (?:in)?valid
    | (?: rotat | expir | requir | need | remov | revok | redact | fix | add | implement | pass | fail | stor
        | updat | configur | complet | provid | generat ) ed
    | missing | pending | working | done | todo | tbd | n/a | ok | same | empty | blank | wrong | broken
    | hidden | optional | ready | works | below | above | read | write | inherit | value | vault | env
    | str(?:ing)? | bytes | int | bool(?:ean)? | any | text | secretstr | object | bcrypt | argon2(?:id)?
    | return | break | continue | raise | 1password
""")
_MEASURE_OR_COMMIT = lazy_pattern(r"""
      v? [\d.,:/+~#%-]+ (?:-?[a-zA-Z]{1,7})?                   # 15min, 12/14, v2.1-beta
    | [0-9a-f]{7,12} | [A-Z]{1,8}-?\d{1,4} | (?:sha|base|oauth|utf)-?\d+
""")


def _is_made_of_words(value: str) -> bool:
    return all(_NAME_WORD().fullmatch(word) for word in re.split(r"[/._~-]", value))


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER().fullmatch(value))


def is_placeholder_or_path(text: str, start: int, end: int) -> bool:
    """Tell a stand-in, or a path made of words. Base64 may hold a slash too, but its parts are no words."""
    if is_placeholder(text[start:end]):
        return True
    rest = _REST_OF_PATH().match(text, end)
    path = re.sub(r":[\d-]+$", "", text[start : rest.end() if rest else end].rstrip("."))
    return len(path) <= _LONGEST_PATH and bool(_PATH_SHAPE().fullmatch(path)) and _is_made_of_words(path)


def is_random(value: str) -> bool:
    """Tell whether a value looks generated: long, and with many capitals or not made of words."""
    if len(value) < 12 or not re.fullmatch(r"[\w+/=.:~-]+", value, re.ASCII) or value.isdigit():
        return False
    capitals = sum(map(str.isupper, value))
    is_mixed = len(value) / 3 < capitals < sum(map(str.isalpha, value))
    return is_mixed or (len(value) >= 16 and not _is_made_of_words(value.replace(":", "/")))


def is_odd(value: str) -> bool:
    """Tell whether a value is unlike any word, name, measure or short commit hash."""
    if len(value) < 6 or " " in value or CODE().fullmatch(value) or _MEASURE_OR_COMMIT().fullmatch(value):
        return value.isdigit() and len(value) >= 12
    has_digit_or_sign = re.search(r"[\d!@#$%^&*+]", value) and re.search("[A-Za-z]", value)
    has_odd_case = value.isalpha() and value.isascii() and re.search("[a-z][A-Z]{2}.*[a-z][A-Z]", value[:80])
    return bool(has_digit_or_sign or has_odd_case) or is_random(value)


def is_secret(text: str, span: Span, odds: Odds) -> bool:
    """Weigh how a value looks against how sure its place is."""
    value = text[span.start : span.end]
    if is_placeholder_or_path(text, *span):
        return False
    if odds == Odds.ANY:
        return True
    if CODE().fullmatch(value) or STATE().fullmatch(value):
        return False
    if odds == Odds.WORD:
        return bool(re.search("[A-Za-z]|[0-9]{4}", value))
    return is_odd(value) if odds == Odds.ODD else is_random(value)


# Where a value ends.

# One value: a string, a code span, or a word without the punctuation that follows it.
_VALUE = lazy_pattern(r"""
    (?: \*\* (?=\S) | [rbf$]? (?=["']) )?
    (?: " (?! [\s,;)\]}+] ) (?P<double> (?: \\. | [^"\\\n] ){1,4096}+ ) (?: " | (?m:$) )
      | ' (?! [\s,;)\]}+] ) (?P<single> (?: '' | [^'\n] ){1,4096}+ ) (?: ' | (?m:$) )
      | ` (?! [\s,;)] ) (?P<span> [^`\n]{1,4096}+ ) `
      | [“‘「] (?P<curly> [^”’」\n]{1,200}+ ) [”’」]
      | ["']? (?P<bare>
          (?: \$\{[^}\n]{0,200}\}+ | <[A-Za-z][\w\ -]{0,60}>(?!\w)
            | [^\s"'`\\,;<\x00-\x1f\u2010-\u2027\u3000-\u9fff\uff00-\uffef]
            | [,;<'] (?= \w (?![\w\ ]{0,30}=) ) | \\ (?! [\s"'\\/nrtbfeux0] )
          ){1,200} [\w+/~.-]{0,4096} =* (?<! [.:)\]*] ) (?: \*(?!\*) | \](?<=REDACTED\]) )? )
    )
""")


class Value(NamedTuple):
    span: Span
    text: str
    form: str  # the group of _VALUE that matched


def value_at(text: str, position: int) -> Value | None:
    found = _VALUE().match(text, position)
    if not found or not found.lastgroup:
        return None
    value = found[found.lastgroup]
    if found.lastgroup == "bare" and not value.startswith(("$", "{")):
        value = value.rstrip("}")
        if text.endswith("=", 0, position):  # in a query, the next parameter ends it
            value = re.split(r"&(?:amp;)?[a-z][\w.-]{0,40}=", value, maxsplit=1)[0]
    start = found.start(found.lastgroup)
    return Value(Span(start, start + len(value)), value, found.lastgroup)


def secret_at(text: str, position: int, odds: Odds) -> Iterator[Span]:
    if (value := value_at(text, position)) and is_secret(text, value.span, odds):
        yield value.span


def line_before(text: str, position: int) -> str:
    """Return up to 300 characters of the line, with the lines that a backslash joins to it."""
    return text[max(position - 300, 0) : position].replace("\\\n", " ").rpartition("\n")[2]
