"""Redacts the values of secret-named keys in a diff's env and configuration files, however short they are.

Elsewhere `password: x` may be code or prose, so `redaction.py` takes only values that look like secrets.
"""

import re

from service.redaction import MARK, SECRET_NAME, is_placeholder_or_path

# A line of a file's content starts with "+", "-" or a space, so it is never taken for this.
_FILE_HEADER = re.compile(r"^(diff --git .*)$", re.MULTILINE)
_CONFIG_FILE = re.compile(
    r"""
    (?: \.(?: env | envrc | npmrc | yarnrc | pypirc | s3cfg | gitconfig )
      | \.(?: ini | cfg | cnf | conf | config | properties | toml | ya?ml | json[c5]? | xml | tfvars | vars )
      | /(?: env | config | credentials | \.?secrets | Dockerfile )
      | /\.env[._-][\w.-]{1,40}                              # .env.production
    )
    (?: \.(?: bak | dist | example | local | old | orig | sample | template ) )?
    "?$                                                      # Git quotes an unusual name
    """,
    re.VERBOSE | re.IGNORECASE,
)
_TRANSLATIONS = re.compile(r"/(?:_?locales?|i18n|l10n|lang|translations|messages)[/_.]")
_SETTING = re.compile(
    rf"""
    (?<![\w.-]) (?: (?<![a-z][ ]) | (?<=export[ ]) )  # a key's start, not in the middle of a sentence
    [\w.-]{{0,80}}? (?: {SECRET_NAME} | (?<=[A-Z])(?<!PUBLIC)_KEY )
    (?: > (?P<element> [^<>\n]+ ) (?=</)              # <password>value</password>
      | ["']? [ \t]* (?: :?= | : ) [ \t]*
        (?: " (?P<double> (?:\\.|[^"\\\n])* )         # Git cuts the line in a hunk's header, so the
          | ' (?P<single> (?:''|[^'\n])* )            # closing quotation mark may be missing
          | (?P<bare> [^\s"'] (?: (?! [ \t]\# | ,[\s"] ) [^\r\n] )* )  # up to a comment or the next item
        )
    )
    """,
    re.VERBOSE | re.ASCII,
)
_NO_SECRET = re.compile(
    r"""
      (?: true | false | yes | no | on | off | null | none | ~ | read | write | string ) }*
    | [{\[|>][+-]? | \{[ "].* | \#[ ].*                  # the start of a block, or only a comment
    | \$\(.* | !(?:ref|sub|vault|secret|env)\b.*         # a command's output, or a YAML tag
    | [~^<>=]{0,2} \d{1,3} \.\d{1,3} \.\d{1,3}           # the version of a package named auth-token
    | .*[ ](?:password|token|secret)\b.*                 # a label, such as "Forgot your password?"
    """,
    re.VERBOSE | re.IGNORECASE,
)


def redact_settings(diff: str) -> str:
    before, *parts = _FILE_HEADER.split(diff)
    pieces = [before]
    for header, body in zip(parts[::2], parts[1::2], strict=True):
        is_config = _CONFIG_FILE.search(header) and not _TRANSLATIONS.search(header)
        pieces += [header, _SETTING.sub(_redacted, body) if is_config else body]
    return "".join(pieces)


def _redacted(setting: re.Match[str]) -> str:
    """The value is the last part of the match."""
    written = setting[setting.lastgroup or 0]
    value = written.strip()
    if not value or _NO_SECRET.fullmatch(value) or is_placeholder_or_path(value, 0, len(value)):
        return setting[0]
    return setting[0].removesuffix(written) + written.replace(value, MARK)
