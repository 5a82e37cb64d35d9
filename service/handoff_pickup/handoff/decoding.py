"""From a handoff's bytes to its text."""

from handoff_pickup import limits
from handoff_pickup.errors import Problem


def decode(data: bytes) -> str:
    if len(data) > limits.HANDOFF_BYTES:
        raise Problem("too_large", "The handoff is larger than 256 KiB. Move logs and long output out of it.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Problem(
            "not_utf8",
            f"The handoff is not UTF-8 text (line {line}). Save it again with the encoding UTF-8, "
            "or convert it: iconv -f GB18030 -t UTF-8 (or -f UTF-16, -f WINDOWS-1252).",
        ) from None
