"""Puts the phrases of a verdict into one language."""

from collections.abc import Sequence
from dataclasses import dataclass

from service.verdict.brief_phrases import BRIEF_PHRASES
from service.verdict.context_phrases import CONTEXT_PHRASES
from service.verdict.drift_phrases import DRIFT_PHRASES
from service.verdict.model import Language

_COMMON = {
    "commits.one": ("1 commit", "1 个提交"),
    "commits.many": ("{count} commits", "{count} 个提交"),
    "more": ("{items} and {rest} more", "{items} 等 {total} 项"),
    "pair": ("{first} and {last}", "{first} 和 {last}"),
    "comma": (", ", "、"),
    "semicolon": ("; ", "；"),
    "full_stop": (". ", "。"),
}

PHRASES = DRIFT_PHRASES | BRIEF_PHRASES | CONTEXT_PHRASES | _COMMON
_ITEMS_NAMED = 3


@dataclass(frozen=True)
class Words:
    language: Language

    def __call__(self, key: str, /, **values: object) -> str:
        return PHRASES[key][self.language == "zh"].format(**values)

    def series(self, items: Sequence[str], total: int | None = None) -> str:
        """ "a, b and c", or "a, b, c and 4 more"."""
        named, total = items[:_ITEMS_NAMED], total or len(items)
        if total > len(named):
            return self("more", items=self("comma").join(named), rest=total - len(named), total=total)
        return (
            self("pair", first=self("comma").join(named[:-1]), last=named[-1])
            if total > 1
            else "".join(named)
        )

    def paths(self, paths: Sequence[str]) -> str:
        return self.series([code(path) for path in paths[:_ITEMS_NAMED]], len(paths))

    def commits(self, count: int) -> str:
        return self("commits.one" if count == 1 else "commits.many", count=count)

    def sentence(self, clause: str) -> str:
        return clause[:1].upper() + clause[1:] + self("full_stop").strip()


def code(text: str) -> str:
    """A code span that the text can neither break nor close."""
    return "`" + text.replace("\n", "\\n").replace("`", "\\x60") + "`"
