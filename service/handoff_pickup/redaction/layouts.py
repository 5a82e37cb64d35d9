"""Find secrets by the layout of a header, an address or a command."""

import re
from collections.abc import Iterator

from handoff_pickup.redaction.escapes import Span
from handoff_pickup.redaction.values import Odds, is_secret, lazy_pattern, line_before, secret_at, value_at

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
    # A name that follows its value, as in "use `hunter2` as the password"
    (
        Odds.ODD,
        r"""[\ `"'] (?P<secret> [^\s`"']{6,100}+ ) [`"']?
            \ (?:as|is)\ the\ (?:\w{1,20}\ )? (?:password|token|API\ key) (?! \w | \ (?!for|and)\w )""",
    ),
    # A login, as in "me@example.com / hunter2"
    (
        Odds.ODD,
        r"""@[\w-]{1,64}+ \.[a-z.]{2,64}+ `?\ /\ `? (?![\w.+-]{1,64}@[\w-]{1,64}\.)
            (?P<secret> [^\s`|]{6,100} (?<![.,;)]) )""",
    ),
    # Any variable of the environment, if its value has both cases and is no word.
    (
        Odds.RANDOM,
        r"""(?<=[A-Z]{3}) = ["']? (?=\w{0,40}[a-z]) (?=\w{0,40}[A-Z]) (?P<secret> [\w+/=-]{20,4096} )""",
    ),
]
_LAYOUT_PATTERNS = [(odds, lazy_pattern(pattern)) for odds, pattern in _LAYOUTS]


def secrets_in_layouts(text: str) -> Iterator[Span]:
    for odds, pattern in _LAYOUT_PATTERNS:
        spans = (Span(*found.span("secret")) for found in pattern().finditer(text))
        yield from (span for span in spans if is_secret(text, span, odds))


# In a command. A flag such as `-p` means a password only to some programs.

_FLAG = lazy_pattern(r"""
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
_TAKES_PASSWORD = {flag: lazy_pattern(rf"\b(?:{programs})\b") for flag, programs in _PASSWORD_FLAGS.items()}
_TAKES_ATTACHED_PASSWORD = lazy_pattern(r"\b(?: mysql\w* | mariadb[\w-]* | 7z[az]? | (?:un)?rar )\b")
_TAKES_USER_AND_PASSWORD = lazy_pattern(r"\b(?: curl | https?(?=\ ) | xh | smbclient )\b")
_ANOTHER_PROGRAM = lazy_pattern(r"\ [^-\s]\S*\ [a-z]+\Z")  # as in "fix the login page, then mkdir -p out"
_FLAG_OR_PORTS = lazy_pattern(r"(?: --?[a-zA-Z][a-z-]* | [\d.]+:[\d:]+ ) (?:[\s=`]|\Z)")
_USER_FLAG = lazy_pattern(r"\ (?: -[uU] | --user(?:name)? ) [\ =]? \w")
_USER = lazy_pattern(r"""["']? [^\s:%"'`]{0,100} [:%] (?!//)""")
_END_OF_COMMAND = lazy_pattern(r"\ (?:&&|\|\|?)\  | ;\  | `")
# Text that is piped to a program which reads a password, or given to it as its last argument.
_READS_SECRET = r"(?: pass(?:w|phrase) | token | secret | \blogin\b | sudo\ -\w?S | kinit | cryptsetup )"
_FED_SECRETS = [
    lazy_pattern(rf"""\b(?:echo|printf) \ (?:-[ne]+\ |["']%s(?:\\n|\n)?["']\ )?
                  (?= [^|\n]{{1,300}} (?:\\\n\ *)? \| (?:\ *\\?\n)?
                      (?!\ *[ef]?grep) [^|\n`]{{0,200}} (?i:{_READS_SECRET}) )"""),
    lazy_pattern(rf"""(?i:{_READS_SECRET}) [^\n`<]{{0,100}}
                  (?: <<<\ ? | <<-?\ ?["']? (\w{{1,20}}) ["']?\n (?= \S{{1,4096}}+ \n\1\b ) )"""),
    lazy_pattern(r"""\b(?: htpasswd\ -(?=\w*b)\w++\ (?:[^\s`]{1,200}\ ){1,2} (?=[^\s`]+\ *(?:[`\n&|;]|\Z))
                     | (?:add_user|change_password)\ [^\s`]{1,60}\  | -pass(?:in|out|word)?\ pass:
                     | (?:sqlplus|expdp|impdp|rman)\ (?:-\w\ )?\w{1,30}/ (?=[^\s@])
                     | (?<=/)user:\S{1,60}\ (?!/) | (?<=/)u:\S{1,60}\ /p: | lftp\ -u\ [^\s,]{1,60},
                     | ConvertTo-SecureString\ (?:-String\ )? (?=["'])
                     | vault\ (?:login|operator\ unseal)\ (?=[^\s`-]{0,30}\d)
                     | (?<=\ )AUTH\ (?=\S{0,30}\d) )"""),
]


def _after_flag(text: str, found: re.Match[str]) -> Iterator[Span]:
    flag, position = found["flag"], found.end()
    command = _END_OF_COMMAND().split(line_before(text, found.start()))[-1]
    program = _TAKES_PASSWORD[flag]().search(command) if flag in _TAKES_PASSWORD else None
    is_the_programs = program and not _ANOTHER_PROGRAM().search(command, program.end())
    is_attached = flag == "-p" and not found["gap"] and _TAKES_ATTACHED_PASSWORD().search(command)
    if is_the_programs or is_attached:
        yield from secret_at(text, position, Odds.ANY)
    elif flag in ("-p", "-P", "-w"):  # to a program that is not known here, but is also given a user
        if _USER_FLAG().search(command) or _USER_FLAG().search(text, position, position + 60):
            yield from secret_at(text, position, Odds.ODD)
    elif (user := _USER().match(text, position)) and (value := value_at(text, position)):  # user:password
        is_sure = _TAKES_USER_AND_PASSWORD().search(command) and flag not in ("-b", "--body")
        password = Span(user.end(), max(value.span.end, user.end()))
        if is_secret(text, password, Odds.ANY if is_sure else Odds.ODD):
            yield password
        elif is_sure and is_secret(text, key := Span(value.span.start, user.end() - 1), Odds.RANDOM):
            yield key


def secrets_in_commands(text: str) -> Iterator[Span]:
    for found in _FLAG().finditer(text):
        if not _FLAG_OR_PORTS().match(text, found.end()):
            yield from _after_flag(text, found)
    for pattern in _FED_SECRETS:
        for found in pattern().finditer(text):
            yield from secret_at(text, found.end(), Odds.ANY)
