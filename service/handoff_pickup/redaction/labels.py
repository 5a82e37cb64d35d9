"""Find the secrets that a name labels: one before them, a table's cell, or the name of their file."""

import re
from collections.abc import Iterator
from itertools import chain, repeat, zip_longest
from typing import NamedTuple

from handoff_pickup.redaction.escapes import Span
from handoff_pickup.redaction.values import (
    CODE,
    STATE,
    Odds,
    Value,
    is_random,
    is_secret,
    lazy_pattern,
    line_before,
    secret_at,
    value_at,
)


def labelled_secrets(text: str) -> Iterator[Span]:
    """Yield the places that hold a secret, in no order. They may overlap."""
    if _NAME().search(text):
        yield from _after_names(text)
        yield from _in_tables(text)
    yield from _in_files(text)


# After a name.

_NAME = lazy_pattern(r"""(?i)
    (?= [abcdeklmoprst密口令秘凭私授パПп비] )                               # only makes the search quicker
    (?: (?P<password> pass(?:w(?:or)?d|phrase|code) | secret | 密[码碼] | 口令
          | (?:pass|kenn)wort | contraseña | senha | mot\ de\ passe | [Пп]ароль | パスワード | 비밀번호
          | (?<![a-z]) (?-i:PIN|pwd?|Pwd?) | (?<=[_.-]) pwd?              # MYSQL_PWD, but not PWD
          | (?: (?<=[a-z][_.-]) | (?<=store) | (?<=key) | (?<=require) | (?<=ssh) | (?<=db) ) pass
          | (?<=identified\ ) by (?=\ ') )                                # SQL
      | (?P<token> token | credentials? | creds | (?<![a-z])(?-i:PAT) | (?<=master)auth
          | 令牌 | [密秘私][钥鑰] | 凭[证据] | 授权码 | otp[\ _-]?seed | (?:recovery|backup)[\ _-]?code
          | (?: api | app | access | account | secret | private | encryption | signing | master | license
              | client | shared | subscription | auth | admin | deploy | service ) [\ _.-]? key )
      | (?P<hint> key | (?<![a-z]) (?: pass | auth | login | sig(?:nature)? | salt | psk | session_?id ) )
    )
    (?: [_.-]? (?: \d{1,2} | base(?:64)? | b64 | data | value | string | prod(?:uction)? | staging | dev
                 | test | live | old | new ) )?
    (?! [a-z0-9] | [_-][a-z0-9] )
""")
_KEY_START = lazy_pattern(r"(?<![\w.-]) [\w.-]*+ \Z")
# What stands between a name and its value. The empty group that matches last says which kind it is.
_LINK = lazy_pattern(r"""
    (?P<closing> ["'`*\]]{0,4} (?:__)? )
    (?: > (?=[^<>\n]{1,500}</) (?P<element>)                    # <password>x</password>
      | (?: ,?\s{1,40}[+-]?\s{0,40} | \s{0,40}</\w+>\s{0,40}< )
        ["']? (?i:value|string) ["']? \ ?[:=>]\ ? (?P<pair>)    # name="password" value="x"
      | (?: \ ?:? (?: </?(?:t[dh]|d[dt]|b|strong|code)>\s{0,40} ){1,5} | \r?\n:\  ) (?P<markup>)
      | = (?![=>\s]) (?P<tight>)                                # password=x
      | (?: (?<=["']) ,\ ? | (?<=word) \( ) (?=["']) (?P<argument>)  # "password", "x" or setPassword("x")
      | (?: :\ ?[A-Za-z]{3,9} (?=\ =\ ) | \ ?[(（][^()（）\n]{1,40}[)）] [*`]{0,3} )?  # a type, or a remark
        [\ \t.]{0,40} (?: [:?]?= (?![=~]) >? | :-(?![\s-]) | :(?!:) | ： ) (?:\*\*|__)?
        [\ \t]{0,40} (?P<label>)
      | (?: \ (?:for|of|on|to|in) (?:\ [\w`'.@/-]{1,30}){1,4}? [*]{0,2} )?
        (?: : [*]{0,2} \  | \ (?: is | was | to | as | [—–→⇒➜-] | -> ) (?:\ now|\ still)? :? \x20
          | \ ?[改设]?[是为為成][:：]?\ ? ) (?P<sentence>)      # the password for staging is x
      | (?= \r?\n ) (?P<heading>)
      | (?: [\ \t]{1,40} (?:\\\n[\ \t]{0,40})? | (?<=[^\x00-\x7f]) ) (?P<space>)
    )
""")
_TO_NEXT_LINE = lazy_pattern(r"""
    (?P<block> [|>][+-]? )? \\? (?: \r?\n [+-]?[\ \t]{0,40} (?: ```\w{0,12} (?=\r?\n) )? ){1,4} (?:[-*>]\ )?
""")
_END_OF_LINE = lazy_pattern(r"""["'`,\ \t]{0,9} (?: \r?\n | \Z )""")
_PHRASE = lazy_pattern(r"\w{1,30} (?:\ \w{1,30}){1,23} (?= \ *(?:\r?\n|\Z|\ \#) )")
_VARIABLE = lazy_pattern(r"[a-z]*+ _ [a-z_]*+ | (?i: [a-z]* (?:password|passwd|token|secret|key|hash) )")
_SENTENCE = lazy_pattern(r"""(?i)
    \b (?: an? | the | is | are | in | on | to | of | for | from | by | not? | and | or | your | see | ask
         | must | flag | option | argument ) \b
""")
_WORDS = lazy_pattern(r"[A-Za-z][a-z]* (?:[-'/][A-Za-z]+)* | [A-Z]+s?")
_END_OF_PHRASE = lazy_pattern(r"""
    [*"'`]* (?: [.:]?[\ \t]* (?: \r?\n | \Z | \\[nr] ) | \.\s
              | [\ \t]* [,;|()<}\#，。；（）、—–] | \ +[-/]\  )
""")
_SECOND_OF_PAIR = lazy_pattern(r"""["'`]?\ /\ """)
_SETS_A_VALUE = lazy_pattern(r"(?: config(?:ure)?\ (?:set\ )? (?:--\w+\ )? | \b(?:ENV|setx|setenv)\  ) \Z")
_NETRC = lazy_pattern(r"\b machine\ \S+\ login\ \S+\ \Z")
_NO_ARGUMENT = lazy_pattern(r"--?[a-zA-Z][a-z-]* (?:=.*)? | [<>|].*")  # the next flag, or a redirection
_MARGIN = lazy_pattern(r"[+-]? [\ \t]* (?:-\ )?")
_NOT_PRIVATE = lazy_pattern(r"(?i) (?: public | pub | cache | idempotency | \bno | \bask ) [\ _-]? \Z")


def _odds_after(name: re.Match[str]) -> Odds:
    """Trust "password" and "API key" most. "Token" and "key" have other meanings too."""
    if name["password"] or (name["token"] or "").lower().endswith("key"):
        return Odds.WORD
    return Odds.ODD if name["token"] else Odds.RANDOM


def _second_of_pair(text: str, first: Span, odds: Odds) -> Iterator[Span]:
    """Find the password in "admin / hunter2"."""
    if slash := _SECOND_OF_PAIR().match(text, first.end):
        yield from secret_at(text, slash.end(), odds)


def _after_names(text: str) -> Iterator[Span]:
    hidden = Span(0, 0)  # the last secret, in which a name is no label
    for name in _NAME().finditer(text):
        if hidden.start <= name.start() and name.end() < hidden.end - 1:
            continue
        link = _LINK().match(text, name.end())
        if link and not _NOT_PRIVATE().search(text, max(name.start() - 12, 0), name.start()):
            for hidden in _Label(text, name, link).secrets():
                yield hidden


class _Label:
    """One name of a secret, with what stands before it and the link to what follows."""

    def __init__(self, text: str, name: re.Match[str], link: re.Match[str]) -> None:
        self._text, self._name, self._link, self._kind = text, name, link, link.lastgroup
        line = line_before(text, name.start())
        prefix = start[0] if (start := _KEY_START().search(line[-80:])) else ""
        self._key = prefix + name[0]  # such as `DB_PASSWORD` or `--db-password`
        self._before = line.removesuffix(prefix)
        self._starts_line = bool(_MARGIN().fullmatch(self._before))
        self._is_flag = prefix.startswith("-") and not prefix.startswith("-p") and "`" not in link["closing"]
        self._odds = _odds_after(name)
        is_login = name[0] == "pass" and (self._starts_line or "user" in line.lower())
        if (is_login or name[0].lower() == "login" or name[0] == "Pass") and self._kind in ("label", "tight"):
            self._odds = Odds.ODD

    def secrets(self) -> Iterator[Span]:
        text, position = self._text, self._link.end()
        if self._kind in ("label", "heading") and (below := _TO_NEXT_LINE().match(text, position)):
            yield from self._on_next_line(below.end())
        elif self._kind == "element":
            span = Span(position, text.index("<", position))
            if is_secret(text, span, Odds.ANY if self._odds > Odds.RANDOM else self._odds):
                yield span
        elif phrase := self._unquoted_phrase():
            yield phrase
        elif value := value_at(text, position):
            if (odds := self._odds_of(value)) and is_secret(text, value.span, odds):
                yield value.span
            if self._kind == "label" and self._odds > Odds.RANDOM:
                yield from _second_of_pair(text, value.span, self._odds)

    def _on_next_line(self, position: int) -> Iterator[Span]:
        is_label = self._kind == "label" or self._before.startswith("#") or self._link["closing"] == "**"
        value = value_at(self._text, position)
        if is_label and value and _END_OF_LINE().match(self._text, value.span.end):
            has_colon = self._link[0].strip("* ").endswith((":", "："))
            yield from secret_at(self._text, position, self._odds if has_colon else min(self._odds, Odds.ODD))

    def _unquoted_phrase(self) -> Span | None:
        """Find several words that are one password, as in YAML's `password: correct horse`."""
        is_setting = (self._starts_line and self._key.islower()) or "phrase" in self._key
        if not (is_setting and self._name["password"] and self._kind == "label"):
            return None
        phrase = _PHRASE().match(self._text, self._link.end())
        is_prose = not phrase or _SENTENCE().search(phrase[0]) or STATE().fullmatch(phrase[0].split()[0])
        return Span(*phrase.span()) if phrase and not is_prose else None

    def _odds_of(self, value: Value) -> Odds | None:
        """Return None if the value cannot be a secret in this place."""
        if self._is_flag and self._kind in ("tight", "space", "argument"):
            if value.form == "bare" and (
                _NO_ARGUMENT().fullmatch(value.text) or _SENTENCE().fullmatch(value.text)
            ):
                return None
            return Odds.ANY if self._odds > Odds.RANDOM or self._name[0] == "pass" else Odds.ODD
        if self._key.isupper() and self._key != "KEY" and self._kind in ("tight", "pair"):  # DB_PASSWORD=x
            is_code = re.search(r"[(\[](?:'|$)", value.text) or self._is_in_code(value)
            return None if is_code and value.form == "bare" and CODE().fullmatch(value.text) else Odds.ANY
        if self._kind in ("tight", "label", "pair", "markup"):
            return self._odds_after_label(value)
        if self._before.endswith(("$", "=")):  # the name is itself a value
            return None
        return min(self._odds, Odds.ODD) if self._kind == "argument" else self._odds_in_sentence(value)

    def _odds_after_label(self, value: Value) -> Odds | None:
        if value.form in ("double", "single") and self._odds > Odds.RANDOM:
            is_wording = " " in value.text and (value.text[0].isupper() or _SENTENCE().search(value.text))
            if is_wording and "phrase" not in self._key:  # such as "Forgot your password?"
                return None
            return Odds.ANY if self._name["password"] else Odds.WORD
        if _VARIABLE().fullmatch(value.text) and self._is_in_code(value):
            return None
        is_tight = self._kind == "tight"
        if not (is_tight or value.form != "bare" or _END_OF_PHRASE().match(self._text, value.span.end)):
            return Odds.RANDOM if _WORDS().fullmatch(value.text) else self._odds
        is_setting = self._name["token"] and self._key != self._name[0] and (self._starts_line or is_tight)
        return Odds.WORD if is_setting else self._odds  # `auth_token: sesame`

    def _odds_in_sentence(self, value: Value) -> Odds:
        if self._odds > Odds.RANDOM and self._kind == "space":
            is_set = self._key != self._name[0] and _SETS_A_VALUE().search(self._before)
            is_sql = value.form == "single" and self._name[0].isupper()
            if is_set or is_sql or _NETRC().search(self._before):
                return Odds.ANY
            if self._starts_line and self._key.islower() and _END_OF_LINE().match(self._text, value.span.end):
                return self._odds  # `requirepass sesame`
        is_quoted = value.form != "bare" and " " not in value.text and not _VARIABLE().fullmatch(value.text)
        return self._odds if is_quoted and self._name["password"] else min(self._odds, Odds.ODD)

    def _is_in_code(self, value: Value) -> bool:
        """Tell `password=new_password,` and an indented assignment from a line of a settings file."""
        is_statement = "=" in self._link[0] and re.match(r"[+-]?\s\s|.*\b(?:const|let) ", self._before)
        return bool(is_statement) or self._text.startswith((",", ")", ";"), value.span.end)


# In a table: the column under a name, and the row after one.

# The pattern of each kind of table, by what parts its cells.
_TABLES = {
    r"(?<!\\)[|│]": lazy_pattern(r"(?m) (?: ^ [^|│\n]*+ [|│] .*+ \n? )+"),
    "\t": lazy_pattern(r"(?m) (?: ^ [^\t\n]{2,}+ \t .*+ \n? ){2,}"),
    ",": lazy_pattern(r"(?m) (?: ^ [^,\n]++ (?: ,(?![\ \n]) [^,\n]*+ )++ $ \n? ){2,}"),
    ";": lazy_pattern(r"(?m) (?: ^ [^;\n]++ (?: ;(?![\ \n]) [^;\n]*+ )++ $ \n? ){2,}"),
    " {2,}": lazy_pattern(r"(?m) ^ [A-Z] [A-Z_\ -]*+ (?: \n (?=\S.*?\ \ ) .*+ )+"),  # as commands print
}
_CELL_MARKUP = ' \t\r*`"'
_AFTER_CELL_NAME = lazy_pattern(r"""[*`:：\ ]* (?: [(（] [^()]* [)）] )?""")
_VALUE_HEADING = lazy_pattern(r"(?i) | .*value | .*值 | 内容 | dev | staging | prod(?:uction)?")


def _odds_under(label: str) -> Odds | None:
    """Return the odds of the values that a cell labels, or None if it names no secret."""
    for name in _NAME().finditer(label) if len(label) <= 60 else ():
        if _AFTER_CELL_NAME().fullmatch(label, name.end()) and not _NOT_PRIVATE().search(
            label, 0, name.start()
        ):
            return _odds_after(name)
    return None


def _cells(row: str, start: int, separator: str) -> Iterator[Span]:
    """Yield each cell's text, without the markup around it. The row begins at `start`."""
    pieces = re.split(f"({separator})", row)
    for cell, gap in zip_longest(pieces[::2], pieces[1::2], fillvalue=""):
        inner = cell.lstrip(_CELL_MARKUP + "+")  # a diff's margin too
        first = start + len(cell) - len(inner)
        yield Span(first, first + len(inner.rstrip(_CELL_MARKUP)))
        start += len(cell) + len(gap)


class _Column(NamedTuple):
    odds: Odds | None = None  # what its heading says of the cells below
    holds_values: bool = False  # its cells are the values of the names to their left


def _columns(headings: list[str]) -> list[_Column]:
    is_of_logins = any(heading.lower() in ("user", "username", "login") for heading in headings)
    return [
        _Column(
            Odds.ODD if is_of_logins and heading.lower() == "pass" else _odds_under(heading),
            bool(_VALUE_HEADING().fullmatch(heading)),
        )
        for heading in headings
    ]


def _in_cell(text: str, cell: Span, odds: Odds) -> Iterator[Span]:
    if not (first := value_at(text, cell.start)):
        return
    if " " in text[cell.start : cell.end]:
        cell, odds = Span(first.span.start, min(first.span.end, cell.end)), min(odds, Odds.ODD)
        yield from _second_of_pair(text, cell, odds)
    if is_secret(text, cell, odds):
        yield cell


def _in_table(text: str, table: re.Match[str], separator: str) -> Iterator[Span]:
    position, columns = table.start(), list[_Column]()
    for row in table[0].split("\n"):
        cells = list(_cells(row, position, separator))
        position += len(row) + 1
        if len(cells) != len(columns) and not row.startswith("|"):  # another table starts
            columns = []
        in_row: Odds | None = None
        for cell, column in zip(cells, chain(columns, repeat(_Column())), strict=False):
            if in_row and not column.holds_values:
                in_row = min(in_row, Odds.ODD)  # it may be a requirement, and this its status
            if odds := max(filter(None, [in_row, column.odds]), default=None):
                yield from _in_cell(text, cell, odds)
            in_row = _odds_under(text[cell.start : cell.end]) or in_row
        columns = columns or _columns([text[start:end] for start, end in cells])


def _in_tables(text: str) -> Iterator[Span]:
    for separator, pattern in _TABLES.items():
        for table in pattern().finditer(text) if re.search(separator, text) else ():
            if _NAME().search(table[0]):
                yield from _in_table(text, table, separator)


# In a diff, a file's name labels the lines that hold nothing but one word.

_FILE_IN_DIFF = lazy_pattern(r"(?m) ^diff\ --git\ (?P<names>.*) (?P<lines> (?: \n (?!diff\ ) .* )*+ )")
_FOLDER_OF_SECRETS = lazy_pattern(r"/\.?(?:secrets?|credentials|keys)/[\w-]+\Z")
_LONE_WORD = lazy_pattern(r"(?m) ^[+\ -] (?P<word> [^\s=]{4,}+ =* ) \r?$")


def _in_files(text: str) -> Iterator[Span]:
    for file in _FILE_IN_DIFF().finditer(text):
        path = file["names"][-200:].rstrip('"').removesuffix(".txt")
        name = path.rpartition("/")[2]
        is_named = _odds_under(name) or name.endswith("pass") or _FOLDER_OF_SECRETS().search(path)
        if is_named or "\n@@ -0,0 +1,1 @@\n" in file["lines"] or "\n@@ -0,0 +1 @@\n" in file["lines"]:
            for line in _LONE_WORD().finditer(text, *file.span("lines")):
                span, word = Span(*line.span("word")), line["word"]
                is_key = is_random(word) and not re.fullmatch("[0-9a-f]{40}", word)  # which is a commit
                if is_secret(text, span, Odds.ANY) if is_named else is_key:
                    yield span
