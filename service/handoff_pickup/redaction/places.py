"""Finds secrets by where they stand: after a name, in a command, in a table, or in a file named for one.

A place says how sure it is, and `_is_secret` weighs that against how the value looks. Each search starts at
a literal and reads a bounded stretch around it, so that hostile text costs linear time.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

from handoff_pickup.redaction.escapes import Span


class Odds(IntEnum):
    """Says which values are secrets in a place. Each level includes those before it."""

    RANDOM = 1  # only what no person would write, as after `key:`
    ODD = 2  # what is no word, number or commit, as in "the token is 9f3kq2x"
    WORD = 3  # any but a word that tells a state, or code, as after `Password:`
    ANY = 4  # any but a placeholder or a path, as after `--password`


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII | re.VERBOSE)


# How a value looks.

_PLACEHOLDER = _compile(r"""
      \$[{(].* | \$[A-Z_][A-Z_\d]* (?:/.*)? | \$(?:env:\w+|[a-z_]+|\d)  # ${TOKEN}, $(cat x), $TOKEN
    | [A-Z]+(?:_[A-Z]+)+                                      # DB_PASSWORD
    | [<{\[].*[>}\]] | \[REDACTED.* | \{\{.* | %\S*[s%]       # <token>, {token}, %s, %TOKEN%
    | [\W_]{0,3} | [*.•…-]+ | AKIAX{16} | [\w-]{1,12}(?:\.{3}|…)[\w-]*  # already masked or shortened
    | (?i: pass(?:word|wd)? | pwd | token | true | false | yes | no | on | off | null | none | nil )
    | (?i: (?:[a-z0-9]{1,10}[_-]){0,3} (?:x{3,}|your[_-].*) ) # ghp_xxxx, sk-your-key
    | [~^<>=v]{0,2} \d{1,3} \.\d{1,3} \.\d{1,3}               # the version of a package named auth-token
""")
_REST_OF_PATH = _compile(r"[\w./-]{0,300}")
_LONGEST_PATH = 500
# A word of a file's or a variable's name, which random text seldom is.
_NAME_WORD = _compile(r"""
      [a-z]{0,24} (?:\d{1,14}[a-z]{0,12})?                    # oauth2, i18n, 0001
    | [A-Z]{1,12} \d{0,3}                                     # README, S3
    | [a-z]{0,12} \d{0,2} (?:[A-Z]{1,4}[a-z]{2,16}\d{0,2}){1,6} # useOAuth2Token, JWTProvider
""")
_PATH_SHAPE = _compile(r"""
      (?! \w+/[a-zA-Z]+\d+$ )                   # not admin/hunter2
      [./~]{0,6} [a-z][a-z_-]{1,30} \d? / .*  # starts with a folder in lower case
    | .* / [^/]* \.[a-z]{1,10}                # has a folder and an extension
    | .* \.(?:py|[jt]sx?|go|rs|java|kt|rb|php|cs|sh|md|txt|json|ya?ml|toml|env|pem|key)  # a file's name
""")
_CODE = _compile(r"""
      [&*!@$]? [A-Za-z_]\w*+ (?: (?:\??\.|->|::) [A-Za-z_]\w*+ )*+
        [(\[] [\w.:=,()\[\]{}*"'-]*+                          # secrets.token_hex(16), env[
    | [A-Za-z_]++ (?: (?:\??\.|->|::) [A-Za-z_]++ )+ !?       # form.password
    | [A-Z][a-z]+ < [A-Za-z]+ >? | ![A-Za-z]+ | [({\[] .?     # a type, a YAML tag, an opening bracket
    | (?:[a-z_]{3,}+|[A-Z_]{3,}+) = (?!=) [A-Za-z_.]*         # the next argument
    | .* \][(.] .* | (?: https?|file|op|arn|env ) : [^@]*     # a link, or where the secret is kept
""")
_VARIABLE = _compile(r"[a-z]*+ _ [a-z_]*+ | (?i: [a-z]* (?:password|passwd|token|secret|key|hash) )")
# What follows a label that reports on a secret, or declares its type.
_STATE = _compile(r"""(?i)
      (?:un)? (?: changed | set | hashed | encrypted | tested | verified | known | blocked ) | (?:in)?valid
    | (?: rotat | expir | requir | need | remov | revok | redact | fix | add | implement | pass | fail | stor
        | updat | configur | complet | provid | generat ) ed
    | missing | pending | working | done | todo | tbd | n/a | ok | same | empty | blank | wrong | broken
    | hidden | optional | ready | works | below | above | read | write | inherit | value | vault | env
    | str(?:ing)? | bytes | int | bool(?:ean)? | any | text | secretstr | object | bcrypt | argon2(?:id)?
    | return | break | continue | raise
""")
_SENTENCE = _compile(r"""(?i)
    \b (?: an? | the | is | are | in | on | to | of | for | from | by | not? | and | or | your | see | ask
         | must | flag | option | argument ) \b
""")
_WORDS = _compile(r"[A-Za-z][a-z]* (?:[-'/][A-Za-z]+)* | [A-Z]+s?")
_MEASURE_OR_COMMIT = _compile(r"""
    [\d.,:/+~#%-]+ (?:-?[a-zA-Z]{1,7})? | [0-9a-f]{7,12} | [A-Z]{1,8}-?\d{1,4} | (?:sha|base|oauth|utf|v)-?\d+
""")


def _is_made_of_words(value: str) -> bool:
    return all(_NAME_WORD.fullmatch(word) for word in re.split(r"[/._~-]", value))


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def is_placeholder_or_path(text: str, start: int, end: int) -> bool:
    """Tell a stand-in, or a path made of words. Base64 may hold a slash too, but its parts are no words."""
    if is_placeholder(text[start:end]):
        return True
    rest = _REST_OF_PATH.match(text, end)
    path = re.sub(r":[\d-]+$", "", text[start : rest.end() if rest else end].rstrip("."))
    return len(path) <= _LONGEST_PATH and bool(_PATH_SHAPE.fullmatch(path)) and _is_made_of_words(path)


def _is_random(value: str) -> bool:
    if len(value) < 12 or not re.fullmatch(r"[\w+/=.:~-]+", value, re.ASCII) or value.isdigit():
        return False
    capitals = sum(map(str.isupper, value))
    is_mixed = len(value) / 3 < capitals < sum(map(str.isalpha, value))
    return is_mixed or (len(value) >= 16 and not _is_made_of_words(value.replace(":", "/")))


def is_odd(value: str) -> bool:
    """Tell whether a value is unlike any word, name, measure or short commit hash."""
    if len(value) < 6 or " " in value or _CODE.fullmatch(value) or _MEASURE_OR_COMMIT.fullmatch(value):
        return value.isdigit() and len(value) >= 12
    has_digit_or_sign = re.search(r"[\d!@#$%^&*+]", value) and re.search("[A-Za-z]", value)
    has_odd_case = value.isalpha() and value.isascii() and re.search("[a-z][A-Z]{2}.*[a-z][A-Z]", value[:80])
    return bool(has_digit_or_sign or has_odd_case) or _is_random(value)


def _is_secret(text: str, span: Span, odds: Odds) -> bool:
    value = text[span.start : span.end]
    if is_placeholder_or_path(text, *span):
        return False
    if odds == Odds.ANY:
        return True
    if _CODE.fullmatch(value) or _STATE.fullmatch(value):
        return False
    if odds == Odds.WORD:
        return bool(re.search("[A-Za-z]|[0-9]{4}", value))
    return is_odd(value) if odds == Odds.ODD else _is_random(value)


# One value: a string, a code span, or a word without the punctuation that follows it.
_VALUE = _compile(r"""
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
_END_OF_PHRASE = _compile(r"""
    [*"'`]* (?: [.:]?[\ \t]* (?: \r?\n | \Z | \\[nr] ) | \.\s
              | [\ \t]* [,;|()<}\#，。；（）、—–] | \ +[-/]\  )
""")


class _Value(NamedTuple):
    span: Span
    text: str
    form: str  # the group of _VALUE that matched


def _value(text: str, position: int) -> _Value | None:
    found = _VALUE.match(text, position)
    if not found or not found.lastgroup:
        return None
    value = found[found.lastgroup]
    if found.lastgroup == "bare" and not value.startswith(("$", "{")):
        value = value.rstrip("}")
        if text.endswith("=", 0, position):  # in a query, the next parameter ends it
            value = re.split(r"&(?:amp;)?[a-z][\w.-]{0,40}=", value, maxsplit=1)[0]
    start = found.start(found.lastgroup)
    return _Value(Span(start, start + len(value)), value, found.lastgroup)


def _secret_at(text: str, position: int, odds: Odds) -> Iterator[Span]:
    if (value := _value(text, position)) and _is_secret(text, value.span, odds):
        yield value.span


def _line_before(text: str, position: int) -> str:
    """Return up to 300 characters of the line, with the lines that a backslash joins to it."""
    return text[max(position - 300, 0) : position].replace("\\\n", " ").rpartition("\n")[2]


# After a name.

_NAME = _compile(r"""(?i)
    (?= [abcdeklmpst密口令秘凭私授] )
    (?: (?P<password> pass(?:w(?:or)?d|phrase|code) | secret | 密[码碼] | 口令
          | (?<![a-z]) (?-i:PIN|pwd?|Pwd?) | (?<=[_.-]) pwd?              # MYSQL_PWD, but not PWD
          | (?: (?<=[a-z][_.-]) | (?<=store) | (?<=key) | (?<=require) | (?<=ssh) | (?<=db) ) pass
          | (?<=identified\ ) by (?=\ ') )                                # SQL
      | (?P<token> token | credentials? | creds | (?<![a-z])(?-i:PAT) | (?<=master)auth
          | 令牌 | [密秘私][钥鑰] | 凭[证据] | 授权码
          | (?: api | app | access | account | secret | private | encryption | signing | master | license
              | client | shared | subscription | auth | admin | deploy | service ) [\ _.-]? key )
      | (?P<hint> key | (?<![a-z]) (?: pass | auth | login | sig(?:nature)? | salt | psk | session_?id ) )
    )
    (?: [_.-]? (?: \d{1,2} | base(?:64)? | b64 | data | value | string | prod(?:uction)? | staging | dev
                 | test | live | old | new ) )?
    (?! [a-z0-9] | [_-][a-z0-9] )
""")
_KEY_START = _compile(r"(?<![\w.-]) [\w.-]*+ \Z")
# What stands between a name and its value. The empty group that matches last says which kind it is.
_LINK = _compile(r"""
    (?P<closing> ["'`*\]]{0,4} (?:__)? )
    (?: > (?=[^<>\n]{1,500}</) (?P<element>)                    # <password>x</password>
      | (?: ,?\s{1,40}[+-]?\s{0,40} | \s{0,40}</\w+>\s{0,40}< )
        ["']? (?i:value|string) ["']? \ ?[:=>]\ ? (?P<pair>)    # name="password" value="x"
      | (?: \ ?:? (?: </?(?:t[dh]|d[dt]|b|strong|code)>\s{0,40} ){1,5} | \r?\n:\  ) (?P<markup>)
      | = (?![=>\s]) (?P<tight>)                                # password=x
      | (?<=["']) ,\ ? (?=["']) (?P<argument>)                  # "password", "x"
      | (?: :\ ?[A-Za-z]{3,9} (?=\ =\ ) | \ ?[(（][^()（）\n]{1,40}[)）] [*`]{0,3} )?  # a type, or a remark
        [\ \t]{0,40} (?: [:?]?= (?![=~]) >? | :(?!:) | ： ) (?:\*\*|__)? [\ \t]{0,40} (?P<label>)
      | (?: \ (?:for|of|on|to|in) (?:\ [\w`'.@/-]{1,30}){1,4}? [*]{0,2} )?
        (?: : [*]{0,2} \  | \ (?: is | was | to | as | [—–→-] | -> ) (?:\ now|\ still)? :? \x20
          | \ ?[改设]?[是为為成][:：]?\ ? ) (?P<sentence>)      # the password for staging is x
      | (?= \r?\n ) (?P<heading>)
      | (?: [\ \t]{1,40} (?:\\\n[\ \t]{0,40})? | (?<=[^\x00-\x7f]) ) (?P<space>)
    )
""")
_TO_NEXT_LINE = _compile(r"""
    (?P<block> [|>][+-]? )? \\? (?: \r?\n [+-]?[\ \t]{0,40} (?: ```\w{0,12} (?=\r?\n) )? ){1,4} (?:[-*>]\ )?
""")
_END_OF_LINE = _compile(r"""["'`,\ \t]{0,9} (?: \r?\n | \Z )""")
_PHRASE = _compile(r"\w{1,30} (?:\ \w{1,30}){1,23} (?= \ *(?:\r?\n|\Z|\ \#) )")
_SECOND_OF_PAIR = _compile(r"""["'`]?\ /\ """)
_SETS_A_VALUE = _compile(r"(?: config(?:ure)?\ (?:set\ )? (?:--\w+\ )? | \b(?:ENV|setx|setenv)\  ) \Z")
_NETRC = _compile(r"\b machine\ \S+\ login\ \S+\ \Z")
_NO_ARGUMENT = _compile(r"--?[a-zA-Z][a-z-]* (?:=.*)? | [<>|].*")  # the next flag, or a redirection
_MARGIN = _compile(r"[+-]? [\ \t]* (?:-\ )?")
_NOT_PRIVATE = _compile(r"(?i) (?: public | pub | cache | idempotency | \bno | \bask ) [\ _-]? \Z")


def _odds_after(name: re.Match[str]) -> Odds:
    """Trust "password" and "API key" most. "Token" and "key" have other meanings too."""
    if name["password"] or (name["token"] or "").lower().endswith("key"):
        return Odds.WORD
    return Odds.ODD if name["token"] else Odds.RANDOM


def _after_names(text: str) -> Iterator[Span]:
    hidden = Span(0, 0)
    for name in _NAME.finditer(text):
        if hidden.start <= name.start() and name.end() < hidden.end - 1:
            continue
        link = _LINK.match(text, name.end())
        if link and not _NOT_PRIVATE.search(text, max(name.start() - 12, 0), name.start()):
            for hidden in _Named(text, name, link).secrets():
                yield hidden


class _Named:
    """Weighs what follows one name of a secret."""

    def __init__(self, text: str, name: re.Match[str], link: re.Match[str]) -> None:
        self._text, self._name, self._link, self._kind = text, name, link, link.lastgroup
        line = _line_before(text, name.start())
        prefix = start[0] if (start := _KEY_START.search(line[-80:])) else ""
        self._key = prefix + name[0]  # such as `DB_PASSWORD` or `--db-password`
        self._before = line.removesuffix(prefix)
        self._starts_line = bool(_MARGIN.fullmatch(self._before))
        self._is_flag = prefix.startswith("-") and not prefix.startswith("-p") and "`" not in link["closing"]
        self._odds = _odds_after(name)
        is_login = name[0] == "pass" and (self._starts_line or "user" in line.lower())
        if (is_login or name[0].lower() == "login" or name[0] == "Pass") and self._kind in ("label", "tight"):
            self._odds = Odds.ODD

    def secrets(self) -> Iterator[Span]:
        text, position = self._text, self._link.end()
        if self._kind in ("label", "heading") and (below := _TO_NEXT_LINE.match(text, position)):
            yield from self._on_next_line(below.end())
        elif self._kind == "element":
            span = Span(position, text.index("<", position))
            if _is_secret(text, span, Odds.ANY if self._odds > Odds.RANDOM else self._odds):
                yield span
        elif phrase := self._unquoted_phrase():
            yield phrase
        elif value := _value(text, position):
            if (odds := self._odds_of(value)) and _is_secret(text, value.span, odds):
                yield value.span
            second = _SECOND_OF_PAIR.match(text, value.span.end)  # "Login: admin / hunter2"
            if second and self._kind == "label" and self._odds > Odds.RANDOM:
                yield from _secret_at(text, second.end(), self._odds)

    def _on_next_line(self, position: int) -> Iterator[Span]:
        is_label = self._kind == "label" or self._before.startswith("#") or self._link["closing"] == "**"
        value = _value(self._text, position)
        if is_label and value and _END_OF_LINE.match(self._text, value.span.end):
            has_colon = self._link[0].strip("* ").endswith((":", "："))
            yield from _secret_at(
                self._text, position, self._odds if has_colon else min(self._odds, Odds.ODD)
            )

    def _unquoted_phrase(self) -> Span | None:
        """Find several words that are one password, as in YAML's `password: correct horse`."""
        is_setting = (self._starts_line and self._key.islower()) or "phrase" in self._key
        if not (is_setting and self._name["password"] and self._kind == "label"):
            return None
        phrase = _PHRASE.match(self._text, self._link.end())
        is_prose = not phrase or _SENTENCE.search(phrase[0]) or _STATE.fullmatch(phrase[0].split()[0])
        return Span(*phrase.span()) if phrase and not is_prose else None

    def _odds_of(self, value: _Value) -> Odds | None:
        if self._is_flag and self._kind in ("tight", "space", "argument"):
            if value.form == "bare" and (
                _NO_ARGUMENT.fullmatch(value.text) or _SENTENCE.fullmatch(value.text)
            ):
                return None
            return Odds.ANY if self._odds > Odds.RANDOM or self._name[0] == "pass" else Odds.ODD
        if self._key.isupper() and self._key != "KEY" and self._kind in ("tight", "pair"):  # DB_PASSWORD=x
            is_code = re.search(r"[(\[](?:'|$)", value.text) or self._is_in_code(value)
            return None if is_code and value.form == "bare" and _CODE.fullmatch(value.text) else Odds.ANY
        if self._kind in ("tight", "label", "pair", "markup"):
            return self._odds_after_label(value)
        if self._before.endswith(("$", "=")):  # the name is itself a value
            return None
        return min(self._odds, Odds.ODD) if self._kind == "argument" else self._odds_in_sentence(value)

    def _odds_after_label(self, value: _Value) -> Odds | None:
        if value.form in ("double", "single") and self._odds > Odds.RANDOM:
            is_wording = " " in value.text and (value.text[0].isupper() or _SENTENCE.search(value.text))
            if is_wording and "phrase" not in self._key:  # such as "Forgot your password?"
                return None
            return Odds.ANY if self._name["password"] else Odds.WORD
        if _VARIABLE.fullmatch(value.text) and self._is_in_code(value):
            return None
        is_tight = self._kind == "tight"
        if not (is_tight or value.form != "bare" or _END_OF_PHRASE.match(self._text, value.span.end)):
            return Odds.RANDOM if _WORDS.fullmatch(value.text) else self._odds
        is_setting = self._name["token"] and self._key != self._name[0] and (self._starts_line or is_tight)
        return Odds.WORD if is_setting else self._odds  # `auth_token: sesame`

    def _odds_in_sentence(self, value: _Value) -> Odds:
        if self._odds > Odds.RANDOM and self._kind == "space":
            is_set = self._key != self._name[0] and _SETS_A_VALUE.search(self._before)
            is_sql = value.form == "single" and self._name[0].isupper()
            if is_set or is_sql or _NETRC.search(self._before):
                return Odds.ANY
            if self._starts_line and self._key.islower() and _END_OF_LINE.match(self._text, value.span.end):
                return self._odds  # `requirepass sesame`
        is_quoted = value.form != "bare" and " " not in value.text and not _VARIABLE.fullmatch(value.text)
        return self._odds if is_quoted and self._name["password"] else min(self._odds, Odds.ODD)

    def _is_in_code(self, value: _Value) -> bool:
        """Tell `password=new_password,` and an indented assignment from a line of a settings file."""
        is_statement = "=" in self._link[0] and re.match(r"[+-]?\s\s|.*\b(?:const|let) ", self._before)
        return bool(is_statement) or self._text.startswith((",", ")", ";"), value.span.end)


# In a header, an address or a line of a known layout. The group `secret` is the place.

_LAYOUTS = [
    (
        Odds.WORD,
        r"""(?i) authorization ["'*`\]]{0,3} \ ?[:=,] [*]{0,2} \ ? ["'`]?
            (?: (?:bearer|basic|token|bot|digest|ntlm|negotiate|oauth|ssws|[a-z-]{0,12}key) \ +
                (?! (?:auth|header|scheme|and|or|with|in|is)\b )
              | (?: [a-z\d-]{2,20}\ )? (?=[^\s"'`]{0,40}\d) (?=[^\s"'`]{8}) )
            (?P<secret> [^\s"'`\\]{1,4096} (?<![.,;)]) )""",
    ),
    (Odds.RANDOM, r"(?i) \bbearer\ (?P<secret> [\w.~+/=-]{12,4096} (?<!\.) )"),
    (
        Odds.ANY,
        r"""(?: [Cc]ookie ["']?:\ ? | --cookie[\ =] | \ -b\ (?=["']?[\w.-]{1,60}=) ) ["']? [\w.-]{1,60} =
            (?P<secret> [^\s"'`\\;]{1,4096} (?: ;\ ?[\w.-]{1,60}=[^\s"'`\\;]{1,4096} ){0,30} )""",
    ),
    (
        Odds.ANY,
        r"""://[^\s:/]{0,100}:                # the user
            (?!\d{1,5}[/,;"'`)])              # not a port, as in "http://host:80,me@example.com"
            (?P<secret> [^\s/"'`]{1,256} | [^\s"'`@:]{1,256} (?<!/) ) @""",
    ),
    (Odds.RANDOM, r"://(?P<secret> [\w.~-]{16,256} ) (?::[\w-]{0,20})? @"),  # a token as the user
    (Odds.WORD, r""":(?P<secret> [^\s:/"'`]{1,100} ) @(?:tcp|unix)\("""),  # Go's address of a database
    # PostgreSQL's host:port:database:user:password
    (
        Odds.ANY,
        r""":(?: \d{4,5} | \* ) : [A-Za-z_*][\w*-]{0,62} : [A-Za-z_*][\w*.@-]{0,62} :
            (?P<secret> (?: [^\s"'`\\] | \\: ){1,256} )""",
    ),
    # A user and a password, as in auth=("me", "sesame")
    (
        Odds.WORD,
        r"""(?i) (?:auth|login|credentials?) \ ?=?\ ? \( ["'][^"'\n]{1,60}["'],\ ?
            ["'] (?P<secret>[^"'\n]{1,200})""",
    ),
    # Any variable of the environment, if its value has both cases and is no word.
    (
        Odds.RANDOM,
        r"""(?<=[A-Z]{3}) = ["']? (?=\w{0,40}[a-z]) (?=\w{0,40}[A-Z]) (?P<secret> [\w+/=-]{20,4096} )""",
    ),
]
_LAYOUT_PATTERNS = [(odds, _compile(pattern)) for odds, pattern in _LAYOUTS]


def _in_layouts(text: str) -> Iterator[Span]:
    for odds, pattern in _LAYOUT_PATTERNS:
        spans = (Span(*found.span("secret")) for found in pattern.finditer(text))
        yield from (span for span in spans if _is_secret(text, span, odds))


# In a command. A flag such as `-p` means a password only to some programs.

_FLAG = _compile(r"""
    \ (?P<flag> -[a-zA-Z]{0,3}u(?=\ ) | -[pPawkNuUb] | --(?:(?:proxy-)?user|auth|body|value) (?=[\ =]) )
    (?P<gap>[\ =]?)
""")
_PASSWORD_FLAGS = {
    "-p": r"sshpass\Z | (?<=\w\ )login | mongo\w* | cqlsh | useradd | cypher-shell",
    "-P": r"(?:un)?zip | sqlcmd | bcp | [io]sql | ipmitool | mosquitto_\w+",
    "-a": r"(?:redis|valkey|keydb)-\w+",
    "-w": r"ldap\w+ | security\ add-\S+",
    "-k": r"openssl",
    "-N": r"ssh-keygen",
    "-b": r"secret\ set",
    "--body": r"secret\ set",
    "--value": r"\w* (?i: secret | password | token | securestring ) \w*",
}
_TAKES_PASSWORD = {flag: _compile(rf"\b(?:{programs})\b") for flag, programs in _PASSWORD_FLAGS.items()}
_TAKES_ATTACHED_PASSWORD = _compile(r"\b(?: mysql\w* | mariadb[\w-]* | 7z[az]? | (?:un)?rar )\b")
_TAKES_USER_AND_PASSWORD = _compile(r"\b(?: curl | https?(?=\ ) | xh | smbclient )\b")
_ANOTHER_PROGRAM = _compile(r"\ [^-\s]\S*\ [a-z]+\Z")  # as in "fix the login page, then mkdir -p out"
_FLAG_OR_PORTS = _compile(r"(?: --?[a-zA-Z][a-z-]* | [\d.]+:[\d:]+ ) (?:[\s=`]|\Z)")
_USER_FLAG = _compile(r"\ (?: -[uU] | --user(?:name)? ) [\ =]? \w")
_USER = _compile(r"""["']? [^\s:%"'`]{0,100} [:%] (?!//)""")
_END_OF_COMMAND = _compile(r"\ (?:&&|\|\|?)\  | ;\  | `")
# Text that is piped to a program which reads a password, or given to it as its last argument.
_READS_SECRET = r"(?: pass(?:w|phrase) | token | secret | \blogin\b | sudo\ -\w?S | kinit | cryptsetup )"
_FED_SECRETS = [
    _compile(rf"""\b(?:echo|printf) \ (?:-[ne]+\ |["']%s(?:\\n|\n)?["']\ )?
                  (?= [^|\n]{{1,300}} (?:\\\n\ *)? \| (?:\ *\\?\n)?
                      (?!\ *[ef]?grep) [^|\n`]{{0,200}} (?i:{_READS_SECRET}) )"""),
    _compile(rf"(?i:{_READS_SECRET}) [^\n`<]{{0,100}} <<<\ ?"),
    _compile(r"""\b(?: htpasswd\ -\w*b\w*\ (?:[^\s`]{1,200}\ ){1,2} (?=[^\s`]+\ *(?:[`\n&|;]|\Z))
                     | (?:add_user|change_password)\ [^\s`]{1,60}\  | -pass(?:in|out|word)?\ pass:
                     | (?:sqlplus|expdp|impdp|rman)\ (?:-\w\ )?\w{1,30}/ (?=[^\s@])
                     | (?<=/)user:\S{1,60}\ (?!/)
                     | vault\ (?:login|operator\ unseal)\ (?=[^\s`-]{0,30}\d)
                     | (?<=\ )AUTH\ (?=\S{0,30}\d) )"""),
]


def _in_commands(text: str) -> Iterator[Span]:
    for found in _FLAG.finditer(text):
        flag, position = found["flag"], found.end()
        command = _END_OF_COMMAND.split(_line_before(text, found.start()))[-1]
        program = _TAKES_PASSWORD[flag].search(command) if flag in _TAKES_PASSWORD else None
        if _FLAG_OR_PORTS.match(text, position):
            continue
        if (program and not _ANOTHER_PROGRAM.search(command, program.end())) or (
            flag == "-p" and not found["gap"] and _TAKES_ATTACHED_PASSWORD.search(command)
        ):
            yield from _secret_at(text, position, Odds.ANY)
        elif flag in ("-p", "-P", "-w"):
            if _USER_FLAG.search(command) or _USER_FLAG.search(text, position, position + 60):
                yield from _secret_at(text, position, Odds.ODD)
        elif (user := _USER.match(text, position)) and (value := _value(text, position)):
            is_sure = _TAKES_USER_AND_PASSWORD.search(command) and flag not in ("-b", "--body")
            password = Span(user.end(), max(value.span.end, user.end()))
            if _is_secret(text, password, Odds.ANY if is_sure else Odds.ODD):
                yield password
            elif is_sure and _is_secret(text, key := Span(value.span.start, user.end() - 1), Odds.RANDOM):
                yield key
    for pattern in _FED_SECRETS:
        for found in pattern.finditer(text):
            yield from _secret_at(text, found.end(), Odds.ANY)


# In a table: the column under a name, and the row after one.

_TABLES = {
    "|": _compile(r"(?m) (?: ^ [^|\n]*+ \| .*+ \n? )+"),
    "\t": _compile(r"(?m) (?: ^ [^\t\n]{2,}+ \t .*+ \n? ){2,}"),
    ",": _compile(r"(?m) (?: ^ [^,\n]++ (?: ,(?![\ \n]) [^,\n]*+ )++ $ \n? ){2,}"),
}
_CELL_TEXT = _compile(r"""[\s*`"+]* (?P<text> .*? ) [\s*`"]* \Z""")
_AFTER_CELL_NAME = _compile(r"""[*`:：\ ]* (?: [(（] [^()]* [)）] )?""")
_VALUE_HEADING = _compile(r"(?i) | .*value | .*值 | 内容 | dev | staging | prod(?:uction)?")
_LONGEST_CELL = 500


def _odds_under(label: str) -> Odds | None:
    """Return the odds of the values that a cell labels, or None if it names no secret."""
    for name in _NAME.finditer(label) if len(label) <= 60 else ():
        if _AFTER_CELL_NAME.fullmatch(label, name.end()) and not _NOT_PRIVATE.search(label, 0, name.start()):
            return _odds_after(name)
    return None


def _cells(row: str, start: int, separator: str) -> Iterator[Span]:
    for cell in row.replace("\\|", "..").split(separator):
        inner = _CELL_TEXT.match(cell) if len(cell) <= _LONGEST_CELL else None
        first, last = inner.span("text") if inner else (0, len(cell))
        yield Span(start + first, start + last)
        start += len(cell) + 1


def _in_table(text: str, table: re.Match[str], separator: str) -> Iterator[Span]:
    position, headings, columns = table.start(), list[str](), list[Odds | None]()
    for row in table[0].split("\n"):
        cells = list(_cells(row, position, separator))
        if len(cells) != len(headings) and not text.startswith("|", position):  # another table starts
            headings, columns = [], []
        position += len(row) + 1
        words = [text[start:end] for start, end in cells]
        labels = [_odds_under(word) for word in words]
        in_row: Odds | None = None
        for column, cell in enumerate(cells):
            heading = headings[column] if column < len(headings) else ""
            if in_row and not (headings and _VALUE_HEADING.fullmatch(heading)):
                in_row = min(in_row, Odds.ODD)  # it may be a requirement, and this its status
            odds = max(
                filter(None, [in_row, columns[column] if column < len(columns) else None]), default=None
            )
            if odds and (first := _value(text, cell.start)):
                is_whole = " " not in words[column]
                span = cell if is_whole else Span(first.span.start, min(first.span.end, cell.end))
                if _is_secret(text, span, odds if is_whole else min(odds, Odds.ODD)):
                    yield span
            in_row = labels[column] or in_row
        if not headings:
            headings, columns = words, labels


def _in_tables(text: str) -> Iterator[Span]:
    for separator, pattern in _TABLES.items():
        for table in pattern.finditer(text) if separator in text else ():
            if _NAME.search(table[0]):
                yield from _in_table(text, table, separator)


# In a diff, a file's name labels the lines that hold nothing but one word.

_FILE_IN_DIFF = _compile(r"(?m) ^diff\ --git\ (?P<names>.*) (?P<lines> (?: \n (?!diff\ ) .* )*+ )")
_FOLDER_OF_SECRETS = _compile(r"/\.?(?:secrets?|credentials|keys)/[\w-]+\Z")
_LONE_WORD = _compile(r"(?m) ^[+\ -] (?P<word> [^\s=]{4,}+ =* ) \r?$")


def _in_files(text: str) -> Iterator[Span]:
    for file in _FILE_IN_DIFF.finditer(text):
        path = file["names"][-200:].rstrip('"').removesuffix(".txt")
        name = path.rpartition("/")[2]
        is_named = _odds_under(name) or name.endswith("pass") or _FOLDER_OF_SECRETS.search(path)
        if is_named or "\n@@ -0,0 +1,1 @@\n" in file["lines"] or "\n@@ -0,0 +1 @@\n" in file["lines"]:
            for line in _LONE_WORD.finditer(text, *file.span("lines")):
                is_commit = re.fullmatch("[0-9a-f]{40}", line["word"])
                span = Span(*line.span("word"))
                if (
                    _is_secret(text, span, Odds.ANY)
                    if is_named
                    else _is_random(line["word"]) and not is_commit
                ):
                    yield span


def secrets_by_place(text: str) -> Iterator[Span]:
    """Yield the places that hold a secret, in no order. They may overlap."""
    if re.search(r"[^\w./-]", text, re.ASCII):  # most of a response's strings are one word or path
        finders = (_after_names, _in_layouts, _in_commands, _in_tables, _in_files)
        yield from chain.from_iterable(find(text) for find in finders)
