"""The words that handoffs use for their sections and labels, in English and Chinese."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal

Kind = Literal[
    "goal",
    "requirements",
    "working_set",
    "completed",
    "decisions",
    "dead_ends",
    "blockers",
    "stop_point",
    "next_steps",
    "later_steps",  # pending work, listed after the next steps
    "verification",
    "notes",  # known to be none of the above
]

# The headings of the dbk template. Each half may stand alone.
DBK_HEADINGS: dict[Kind, tuple[str, str]] = {
    "goal": ("任务目标", "Goal"),
    "requirements": ("需求与交付基线", "Spec & Baseline"),
    "working_set": ("核心工作集", "Key Files & Working Set"),
    "completed": ("已完成事项", "Completed"),
    "decisions": ("关键决策与避坑指南", "Decisions & Dead Ends"),
    "next_steps": ("当前停顿点与下一步待办", "Next Steps"),
    "verification": ("验证与自测方案", "Verification"),
}

# Key words of headings. The first row that matches wins, so the narrow phrases come first.
_HEADING_WORDS: list[tuple[Kind, str]] = [
    ("notes", r"recent commits|commit (history|log)|out of scope|non goals?|table of contents|handoff chain"),
    ("decisions", r"decisions? and dead ends?|决策与避坑"),
    (
        "dead_ends",
        r"dead ?ends?|(did not|didnt|does not|doesnt) work|what failed|failed (approach|attempt|idea)\w*"
        r"|ruled out|rejected|gotchas?|pitfalls?|traps?|landmines?|footguns?|not to (do|repeat|try)"
        r"|(do not|dont) (do|repeat|retry|redo|try)|to avoid|attempted approaches|tried"
        r"|踩坑|踩过|避坑|坑点|的坑|已排除|陷阱|失败的?(尝试|方案|做法)|死胡同|走不通|不要重复|弯路",
    ),
    (
        "next_steps",
        r"next (\w+ ){0,2}(steps?|actions?|tasks?|moves?|priorit\w+|work|items?|phase|slice|milestone|goal)"
        r"|(whats?|what is|what comes|do|up|work on|go|build|recommended|suggested) next|^next\b"
        r"|action (items?|plan)|do (this|these) first|first (steps?|actions?|tasks?|things?|moves?)"
        r"|immediate (actions?|tasks?|priorit\w+|work)|what to do|your (tasks?|job|mission)"
        r"|下一步|下步|接下来|下一?个?阶段|后续步骤|下一个任务|下一?优先",
    ),
    (
        "later_steps",
        r"^(the )?to ?dos?\b|to ?dos?( list| items)?$|remaining|remains|pending|outstanding|unfinished"
        r"|incomplete|not (yet )?(done|started|completed?|finished|implemented)|(whats|is|work) left|left to"
        r"|still (to|needs?|needed|open|missing)|needs? (to be )?(done|doing)|open (work|items|tasks|threads)"
        r"|follow ?ups?|backlog|deferred|future (work|\w+ments)|upcoming|loose ends|^then\b|^priorities"
        r"|next (session|agent|time|developer|person|chat)|(how|where) to (resume|continue|pick up|start)"
        r"|resume (here|instructions?|steps|plan|checklist)|to resume|resuming work|pick(ing)? up|start here"
        r"|待办|待开发|待完成|待处理|待做|待实现|待续|未完成|未做|没做|剩余|剩下|后续|遗留(任务|工作|事项)"
        r"|下次|下一?个?(会话|对话|session)|下一?轮|接手(后|者|步骤)|要做",
    ),
    (
        "blockers",
        r"block(ers?|ed|ing)|open (questions?|issues?|problems?)|known (issues?|problems?|bugs?|limitations?)"
        r"|risks?|unresolved|阻塞|阻碍|卡点|风险|已知(问题|限制)|待(确认|解决|决)|遗留问题|未解决",
    ),
    (
        "stop_point",
        r"stop(ping)? point|left off|(we|i|work) stopped|in progress|in flight|where (we are|things stand)"
        r"|current (state|status|phase|work|focus|progress)|^(task )?status$|^state$"
        r"|停顿点|(当前|目前)的?(状态|进度|进展)|现状|进行中",
    ),
    ("requirements", r"spec and baseline|^requirements?$|acceptance criteria|交付基线|需求(矩阵|对照|清单)"),
    (
        "working_set",
        r"working set|files?(?! (format|size))|file map|artifacts|recent changes|(critical|key) references"
        r"|工作集|(关键|核心|相关|重要|修改|改动|变更|涉及|新增)的?(文件|档案)|(文件|档案)(清单|列表|变更|改动)",
    ),
    (
        "verification",
        r"verification|verify|validation|how to test|test(ing)? (plan|commands?)|^test(s|ing)?$"
        r"|run(ning)? tests|验证|自测|测试(命令|方法|方式|指令)",
    ),
    (
        "completed",
        r"completed?|done|finished|accomplish\w+|shipped|landed|delivered|implemented|fixed|progress"
        r"|what (changed|(we|i) did|was built|happened)|changes made|完成|已做|做了|成果|已实现|已修复",
    ),
    ("decisions", r"decisions?|decided|rationale|trade ?offs?|决策|决定|采用方案|选型"),
    (
        "goal",
        r"goals?|objectives?|purpose|mission|^(original |current |the )?tasks?( s)?$|problem statement"
        r"|目标|目的|^(当前)?任务$",
    ),
]

# Labels before a colon. These must match whole, since any sentence can hold a colon.
_LABEL_WORDS: list[tuple[Kind, str]] = [
    ("goal", r"(current |task )?(goal|objective)|(任务|当前)?目标"),
    ("decisions", r"(key )?decisions?( made)?|(chosen )?approach|chosen|adopted|采用方案|(关键)?决策"),
    (
        "dead_ends",
        r"dead ?ends?( ruled out)?|ruled out|rejected|tried( and (failed|rejected))?|pitfalls?|avoid"
        r"|failed( approach(es)?| attempts?)?|已?踩坑( ?已排除)?|已排除|避坑",
    ),
    ("blockers", r"blockers?|blocked( by| on)?|阻塞项?|卡点"),
    ("stop_point", r"(current )?stop(ping)? point|stopped at|left off( at)?|(当前)?停顿点"),
    (
        "next_steps",
        r"(immediate |recommended |suggested )?next( (steps?|actions?|tasks?|up|session))?"
        r"|下一步(待办|计划|行动|工作)?|接下来|待办(事项)?|to ?dos?",
    ),
    ("later_steps", r"remaining( work| tasks)?|pending|not done( yet)?|未完成|剩余工作|后续(工作|计划)?"),
    ("completed", r"done|completed|已完成(事项)?"),
    ("verification", r"verify|verification|test commands?|验证(命令|方式)?"),
]

# Traditional characters of the words above and of the Git labels.
_SIMPLIFIED = str.maketrans(
    "務標與線項關鍵決當頓點辦驗證測訴過敗嘗複彎來個階後續驟優開發處實現沒餘遺會話對輪礙風險問題確認狀態進"
    "檔動變單陣選採匯區乾淨碼雜湊錄報專徑計劃畫衚衕時間試",
    "务标与线项关键决当顿点办验证测诉过败尝复弯来个阶后续骤优开发处实现没余遗会话对轮碍风险问题确认状态进"
    "档动变单阵选采汇区干净码杂凑录报专径计划划胡同时间试",
)
_NUMBERING = re.compile(r"(?:\d+ )+|(?:[ivx]{1,4}|[一二三四五六七八九十]{1,3}) (?=\S)|\d+(?=[^\x00-\x7f])")
_LABEL = re.compile(r"[^\w`]{0,8}?([^:：`\n]{1,60}?)[*_]{0,3} ?(?:：|:(?!//))(?:[*_]{1,3}(?![a-zA-Z]*[*_]))?")


def _compile(table: list[tuple[Kind, str]]) -> list[tuple[Kind, re.Pattern[str]]]:
    # ASCII word boundaries hold for English words and are no obstacle between Chinese characters.
    edge = r"(?:(?<![a-z])|(?![a-z]))"
    return [(kind, re.compile(f"{edge}(?:{words}){edge}")) for kind, words in table]


_HEADINGS = _compile(_HEADING_WORDS)
_LABELS = _compile(_LABEL_WORDS)


def simplified(text: str) -> str:
    return text.translate(_SIMPLIFIED)


@lru_cache(maxsize=1024)
def _words(text: str) -> str:
    text = simplified(unicodedata.normalize("NFKC", text)).lower().replace("&", " and ")
    text = " ".join(re.sub(r"[\W_ℹ]", " ", re.sub("['’]", "", text)).split())
    numbering = _NUMBERING.match(text)
    return text[numbering.end() :] if numbering else text


def words(text: str) -> str:
    """A heading or label without its case, emoji, numbering and punctuation."""
    return _words(text[:200])


def heading_kind(heading: str) -> Kind | None:
    # What follows a colon, dash or bracket is often the writer's own subject: "Done (was pending)".
    lead = re.split(r"[:：(（—–]| - ", heading[:200], maxsplit=1)[0]
    for candidate in (words(lead), words(heading)):
        for kind, pattern in _HEADINGS:
            if pattern.search(candidate):
                return kind
    return None


def dbk_heading(heading: str) -> Kind | None:
    text = words(heading).replace(" ", "")
    for kind, halves in DBK_HEADINGS.items():
        chinese, english = (words(half).replace(" ", "") for half in halves)
        if text in (chinese, english, chinese + english, english + chinese):
            return kind
    return None


def split_label(text: str) -> tuple[str, str] | None:
    """Splits `**Label**: rest`, wherever the colon and the emphasis were put."""
    if match := _LABEL.match(text):
        return match[1], text[match.end() :].strip()
    if match := re.match(r"[^\w`]{0,4}?(\*\*|__)([^*_`]{1,60})\1(?:$| [-—–] )", text):
        return match[2], text[match.end() :].strip()
    return None


def label_kind(label: str) -> Kind | None:
    # A bilingual label has its second half in brackets, and a repeated one is numbered.
    text = re.sub(r" ?\d+$", "", words(re.split(r"[(（]", label)[0]))
    return next((kind for kind, pattern in _LABELS if pattern.fullmatch(text)), None)
