"""Know the names that handoffs give to their sections and facts, in English and Chinese."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from handoff_pickup.handoff import lexicon

Section = Literal[
    "goal",
    "requirements",
    "working_set",
    "completed",
    "decisions",
    "dead_ends",
    "blockers",
    "blockers_and_concerns",  # under a heading such as "Blockers / Open questions"
    "concerns",  # risks, questions and past blockers, which stop nobody
    "constraints",
    "stop_point",
    "status",
    "next_steps",
    "later_steps",  # pending work, listed after the next steps
    "ideas",  # they are listed as steps if there are no others, but no agent starts on them unasked
    "verification",
    "notes",  # none of the above
]
STEPS: tuple[Section, ...] = ("next_steps", "later_steps", "ideas")  # the most urgent first
OBSTACLES: tuple[Section, ...] = ("blockers", "blockers_and_concerns", "concerns")
# What a label records. "head" surely means HEAD, "last_commit" probably does, and "commit" may.
Fact = Literal["branch", "head", "last_commit", "commit", "git", "tree", "created", "workspace", "task"]


class Label(NamedTuple):
    """In "**Goal**: ship it", the name is "Goal" and the rest is "ship it"."""

    name: str
    rest: str


# The headings of the dbk template. Each half may stand alone.
DBK_HEADINGS: dict[Section, tuple[str, str]] = {
    "goal": ("任务目标", "Goal"),
    "requirements": ("需求与交付基线", "Spec & Baseline"),
    "working_set": ("核心工作集", "Key Files & Working Set"),
    "completed": ("已完成事项", "Completed"),
    "decisions": ("关键决策与避坑指南", "Decisions & Dead Ends"),
    "next_steps": ("当前停顿点与下一步待办", "Next Steps"),
    "verification": ("验证与自测方案", "Verification"),
}

# Key words of headings. The first row that matches wins, so the narrow phrases come first.
_HEADING_WORDS: list[tuple[Section, str]] = [
    ("notes", r"recent commits|commit (history|log)|out of scope|non goals?|table of contents|handoff chain"),
    (
        "constraints",
        r"^(\w+ ){0,2}(constraints?|guardrails?|invariants|restrictions|cautions?|non negotiables?)"
        r"( (and|for|to|on) .*)?$"
        r"|^((standing|hard|ground|important|critical|safety|project|working|session|key) )?"
        r"(rules?|warnings?)( (and|for|to) .*)?$"
        r"|^(never|must not|do not|dont|donts)( (touch|change|modify|break))?$"
        r"|^.{0,4}(约束|限制条件|红线|禁止事项|禁忌|铁律|注意事项)(条件)?$|^(重要|硬性)?(规则|警告)$",
    ),
    (
        "ideas",
        r"(notes?|context|tips|advice|reading|files|skills) for (the )?(next|resuming)"
        r"|给(下一?|接手).{0,12}(提醒|提示|备注|注意)",
    ),
    ("decisions", r"decisions? and dead ends?|决策与避坑"),
    (
        "dead_ends",
        r"dead ?ends?|(did not|didnt|does not|doesnt) work|what failed|failed (approach|attempt|idea)\w*"
        r"|ruled out|rejected|gotchas?|pitfalls?|traps?|landmines?|footguns?|not to (do|repeat|try)"
        r"|(do not|dont) (do|repeat|retry|redo|try)|to avoid|attempted approaches|tried"
        r"|anti patterns?"
        r"|踩坑|踩过|避坑|坑点|的坑|已排除|已否决|陷阱|不要做|死胡同|走不通|不要重复|弯路"
        r"|失败的?(尝试|方案|做法|方法)",
    ),
    (
        "next_steps",
        r"next (?!js)(\w+ ){0,2}(steps?|actions?|tasks?|moves?|priorit\w+|work|items?|phase|slice|milestone"
        r"|goal|things?|command)|^next\b(?! js)|(?<!why )next$|^immediate$"
        r"|(whats?|what is|comes|do|up|work on|go|build|recommended|suggested|immediate|exact|happens?)"
        r" next(?! js)"
        r"|action (items?|plan)|do (this|these) first|first (steps?|actions?|tasks?|things?|moves?)"
        r"|immediate (actions?|tasks?|priorit\w+|work|to ?dos?)|what to do(?! (if|when))"
        r"|your (tasks?|job|mission)|^directive$"
        r"|下一步|下步|接下来|下一?个?阶段|后续步骤|下一[个条项].{0,10}(任务|动作|操作|goal)|下一?优先"
        r"|(立即|马上)(要做|执行|行动)|第一(个动作|件事)|首要任务|(session|会话|对话|接手)后?的? ?第一步",
    ),
    (
        "later_steps",
        r"^(the )?to ?dos?\b|to ?dos?( list| items)?$|remaining|remains|pending|outstanding|unfinished"
        r"|incomplete|not (yet )?(done|started|completed?|finished|implemented|built)|(whats|is|work) left"
        r"|left to|still (to|needs?|needed|open|missing)|needs? (to be )?(done|doing)|needs to happen"
        r"|open (work|items|tasks|threads|loops|actions)|^open$"
        r"|follow ?ups?|backlog|deferred|future (work|\w+ments)|upcoming|loose ends|^then\b|^priorities"
        r"|next (session|agent|time|developer|person|chat)|(how|where) to (resume|continue|pick up|start)"
        r"|resume (here|instructions?|steps|plan|checklist)|to resume|resuming work|pick(ing)? up|start here"
        r"|待办|待开发|待完成|待处理|待做|待实现|待续|未完|未做|没做|还差|还缺|剩余|剩下|后续"
        r"|遗留(?!问题|代码|系统)|下次|下一?个?(会话|对话|session)|下一?轮|接续|要做"
        r"|接手(后|者|步骤|顺序|清单|流程)",
    ),
    (
        "concerns",
        r"block(ers?|ed|ing)|open (questions?|issues?|problems?)|known (issues?|problems?|bugs?|limitations?)"
        r"|risks?|unresolved|阻塞|阻碍|卡点|风险|已知(问题|限制)|待(确认|解决|决)|遗留问题|未解决",
    ),
    (
        "stop_point",
        r"stop(ping)? point|left off|(we|i|work) stopped|in progress|in flight|current (work|focus|priority)"
        r"|停顿点|进行中",
    ),
    (
        "status",
        r"where (we are|things stand)|current (state|status|phase|progress)|^(task |overall )?status$|^state$"
        r"|(当前|目前)的?(状态|进度|进展)|现状|^(任务)?状态$",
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
    (
        "ideas",
        r"future|roadmap|ideas|parked|nice to haves?|recommendations|suggestions|planned|whats missing"
        r"|^needs \w+|(user|owner|manual|human) (actions?|steps)"
        r"|actions? (required|needed)"
        r"|pickup (path|plan|steps)|^resum(e|ing)\b|^(to )?continu(e|ing|ation)\b|restart (path|steps)"
        r"|路线图|未来|(开发|工作)计划|(改进|优化)(方向|建议)|建议$|待优化|待验|(如何|怎么)(继续|接手)"
        r"|继续(开发|工作)",
    ),
    (
        "notes",
        r"^((other|additional|important|key) )?(notes?|context|references|learnings|environment)$"
        r"|^(expected (behaviou?r|results?)|acceptance)$|^(备注|注意|参考(资料)?|验收标准)$",
    ),
]

# Labels before a colon. These must match whole, since any sentence can hold a colon.
_LABEL_WORDS: list[tuple[Section, str]] = [
    ("goal", r"(current |task )?(goal|objective)|(任务|当前)?目标"),
    ("decisions", r"(key )?decisions?( made)?|(chosen )?approach|chosen|adopted|采用方案|(关键)?决策"),
    (
        "dead_ends",
        r"dead ?ends?( ruled out)?|ruled out|rejected|tried( and (failed|rejected))?|pitfalls?|avoid"
        r"|failed( approach(es)?| attempts?)?|(已?踩坑( ?已排除)?|已排除|避坑)的?(方案|做法|项)?",
    ),
    ("constraints", r"constraints?|rules?|warnings?|caution|约束|规则|警告|禁止|注意事项"),
    (
        "stop_point",
        r"(current )?stop(ping)? point|stopped at|left off( at)?|(currently )?in progress"
        r"|(当前)?停顿点|进行中",
    ),
    ("status", r"((current|task|overall|project|handoff) )?(status|state)|(当前|任务)?状态"),
    (
        "next_steps",
        r"((the|immediate|recommended|suggested|exact|likely|up|whats|do) ){0,2}next"
        r"( (\w+ )?(steps?|actions?|tasks?|up|session|moves?|priority|work))?|first (step|action)"
        r"|(建议|推荐)?的?下一(步|条操作)(待办|计划|行动|工作|建议|任务)?|接下来|待办(事项)?|to ?dos?",
    ),
    (
        "later_steps",
        r"remaining( work| tasks)?|pending|not (yet )?done( yet)?|still (open|to do)|open items|follow ups?"
        r"|尚?未完成|待完成|剩余工作|后续(工作|计划)?|接续",
    ),
    ("completed", r"done|completed|已完成(事项)?"),
    ("verification", r"verify|verification|test commands?|验证(命令|方式)?"),
]

_START_UP_WORDS = (
    r"(start ?up|start|boot(strap)?|resum(e|ption)|pick ?up|onboarding|orientation|warm ?up)"
    r" (check ?list|checks|routine|ritual|protocol|procedure|sequence|steps)"
    r"|session start( ?up)?|start of (\w+ ){0,2}session|on start ?up|pre ?(flight|session)"
    r"|before (you )?(start|begin|resum|continu|doing anything)\w*|required reading"
    r"|(启动|开工|开场|接手)前?(检查|清单|必读)|开始之?前"
)
_FAILED_WORDS = (
    r"dead ?end|ruled out|rejected|failed|(did not|didnt|does not|doesnt) work"
    r"|已排除|已否决|失败|死胡同|走不通"
)
_REMARK_WORDS = r"gotcha|pitfall|trap|warning|lesson|learning|note|decision|what work|决策|注意|陷阱"

# Words that may stand before a label of this checkout, as in "current working branch".
_OWN = (
    r"(?:(?:current|active|working|work|feature|task|dev|development|git|local|repo|on|checked out|session"
    r"|当前|目前|现在|工作|开发|功能|所在|本地|代码) ?){0,2}"
)
_COMMIT = r"(?:git )?(?:commit|sha|revision|提交)(?: ?(?:hash|sha|id|哈希|号))?"
# Matches "at handoff" in "HEAD at handoff", but not "at session start".
_WHEN = r"(?: (?:at|before|as of|when) (?!.*(?:start|begin|base|fork|creat))\w+(?: \w+){0,2})?"
# Labels of metadata, matched whole: a "base branch" or a "merge commit" is none of these.
_FACT_WORDS: list[tuple[Fact, str]] = [
    (
        "branch",
        rf"{_OWN}(?:branch(?: name| state| status| to (?:continue|resume)(?: \w+)?)?"
        rf"|分支(?:名称?|状态)?){_WHEN}",
    ),
    (
        "head",
        rf"{_OWN}(?:(?:latest|last|最新|branch|exact|pr \d+) ?|(?<=current )(?:main|master) )?"
        rf"(?:head|tip)(?: ?{_COMMIT}| hash)?{_WHEN}",
    ),
    (
        "last_commit",
        rf"{_OWN}(?:last|latest|newest|most recent|current|当前|目前|最新|最后|最近)的?(?:一[次个笔])? ?"
        rf"(?:(?:pushed|local|shipped|implementation|code|source|checkpoint) )?"
        rf"{_COMMIT}(?: pushed| on \w+)?{_WHEN}"
        r"|(?:\w+ )?(?:checkpoint|handoff|final) (?:head|commit)",
    ),
    ("commit", rf"{_OWN}(?:at |as of )?{_COMMIT}{_WHEN}"),
    (
        "tree",
        r"dirty|(?:has )?uncommitted(?: \w+)?|未提交的?\w{0,2}"
        r"|(?:git )?work(?:ing)? ?tree(?: status| state)?|git status|工作[区树](?:状态)?",
    ),
    ("git", r"(?:git|repo|repository)(?: state)?|(?:current )?checkout|(?:git ?)?仓库|git ?状态"),
    ("created", r"date|created(?: at)?|generated|last updated|timestamp|日期|生成时间"),
    ("workspace", r"project(?: path| root)?|workspace|working directory|cwd|项目(?:根?目录|路径)"),
    ("task", r"topic"),
]
# Headings over the state of the repository, as opposed to its history or the plans for it.
_STATE_WORDS = re.compile(
    r"\b(?:git|repo(?:sitory)?|branch|state|status|snapshot|metadata|checkpoint|environment|overview|summary"
    r"|tl dr|context|info|stands?|where we are|hand ?off|handover|resum(?:e|ing)|quick|at a glance)\b"
    r"|仓库|分支|状态|现状|快照|概况|概览|概述|信息|资讯|环境|交接|当前|目前",
    re.ASCII,
)
_FOREIGN_WORDS = re.compile(
    r"\b(?:previous|prior|earlier|older|archived?|superseded|history|upstream|submodules?|examples?"
    r"|templates?|(?:other|related|stale) (?:branches|repos?\w*)|conventions?|naming|strategy)\b"
    r"|^(?!.*(?:git|repo|current|仓库|当前|目前)).*(?:\b(?:deploy(?:ment)?|hosting|production)\b|部署)"
    r"|历史|归档|上游|示例|模板|规范",
    re.ASCII,
)

_LONGEST_NAME = 200
_NAME_SEPARATOR = re.compile(r"[/&,+|、，／与和及或與]|\b(?:and|or)\b", re.IGNORECASE)
# The number before a heading, once its punctuation is gone. Examples: "2 1 ", "iv ", "三 ".
_NUMBERING = re.compile(r"(?:\d+ )+|(?:[ivx]{1,4}|[一二三四五六七八九十]{1,3}) (?=\S)|\d+(?=[^\x00-\x7f])")
_LABEL = re.compile(
    r"""
    [^\w`]{0,8}?                        # an emoji, or the opening emphasis
    ([^:：`\n]{1,60}?)                   # the name
    [*_]{0,3}\ ?(?:：|:(?!//))           # the colon, but not that of a URL
    (?:[*_]{1,3}(?![a-zA-Z]*[*_]))?     # emphasis that closes after the colon: "**Goal:**"
    """,
    re.VERBOSE,
)
# A bold name without a colon: "**Goal**" alone, or "**Goal** — ship it".
_BOLD_LABEL = re.compile(r"[^\w`]{0,4}?(\*\*|__)([^*_`]{1,60})\1(?:$| [-—–] )")


@cache
def _searchable(words: str) -> re.Pattern[str]:
    # ASCII word boundaries hold for English words and are no obstacle between Chinese characters.
    edge = r"(?:(?<![a-z])|(?![a-z]))"
    return re.compile(f"{edge}(?:{words}){edge}")


def words(name: str) -> str:
    """Strip a heading or label of its case, emoji, numbering and punctuation."""
    return _words(name[:_LONGEST_NAME])


@lru_cache(maxsize=1024)
def _words(name: str) -> str:
    name = lexicon.simplified(unicodedata.normalize("NFKC", name)).lower().replace("&", " and ")
    name = " ".join(re.sub(r"[\W_ℹ]", " ", re.sub("['’]", "", name)).split())
    numbering = _NUMBERING.match(name)
    return name[numbering.end() :] if numbering else name


def split_remark(heading: str) -> Label:
    """Split off what follows a colon, dash or bracket, which is often the writer's own subject."""
    name, *remark = re.split(r"[:：(（—–]| - ", heading[:_LONGEST_NAME], maxsplit=1)
    return Label(name, "".join(remark).strip())


def split_label(text: str) -> Label | None:
    """Split `**Label**: rest`, wherever the colon and the emphasis were put."""
    if match := _LABEL.match(text):
        return Label(match[1], text[match.end() :].strip())
    if match := _BOLD_LABEL.match(text):
        return Label(match[2], text[match.end() :].strip())
    return None


def dbk_section(heading: str) -> Section | None:
    return _dbk_spellings().get(words(heading).replace(" ", ""))


@cache
def _dbk_spellings() -> dict[str, Section]:
    """Spell each heading of the template without spaces: in Chinese, in English, or both in either order."""
    spellings: dict[str, Section] = {}
    for section, halves in DBK_HEADINGS.items():
        chinese, english = (words(half).replace(" ", "") for half in halves)
        spellings |= dict.fromkeys((chinese, english, chinese + english, english + chinese), section)
    return spellings


def heading_section(heading: str) -> Section | None:
    return _heading_section(heading[:_LONGEST_NAME])


@lru_cache(maxsize=1024)
def _heading_section(heading: str) -> Section | None:
    if section := dbk_section(heading) or _blockers_section(heading):
        return section
    for candidate in dict.fromkeys((words(split_remark(heading).name), words(heading))):
        for section, key_words in _HEADING_WORDS:
            if _searchable(key_words).search(candidate):
                return section
    return None


def _blockers_section(name: str) -> Section | None:
    """Match "Roadblocks" and "Needs your decision", alone or beside other names."""
    parts = [part for each in _NAME_SEPARATOR.split(split_remark(name).name) if (part := words(each))]
    blockers = [part for part in parts if _names_blockers(part)]
    if not blockers:
        return None
    return "blockers" if len(blockers) == len(parts) else "blockers_and_concerns"


def _names_blockers(name: str) -> bool:
    """Allow any first words, as in "Release blockers", but not "Resolved" or "Potential"."""
    meanings = lexicon.meanings(name)
    if lexicon.mentions(name, "done", "none", "not", "if", "idea", "doubt") or is_foreign(name):
        return False
    is_named_last = len(meanings) <= 3 and meanings[-1:] == ("blocked",) and not lexicon.is_instruction(name)
    return is_named_last or lexicon.state_of_clause(name) in ("blocked", "waiting")


def label_section(label: str) -> Section | None:
    return _label_section(label[:_LONGEST_NAME])


@lru_cache(maxsize=1024)
def _label_section(label: str) -> Section | None:
    name = re.sub(r" ?\d+$", "", _label_words(label))  # a repeated label is numbered
    listed = (section for section, spellings in _LABEL_WORDS if _searchable(spellings).fullmatch(name))
    return next(listed, None) or _blockers_section(label)


def _label_words(label: str) -> str:
    # A bilingual label has its second half in brackets, and any label may have a remark there.
    return words(re.split(r"[(（]", label[:_LONGEST_NAME], maxsplit=1)[0])


def label_fact(label: str) -> Fact | None:
    return _label_fact(label[:_LONGEST_NAME])


@lru_cache(maxsize=1024)
def _label_fact(label: str) -> Fact | None:
    if re.search(r"(?i)[(（](?:base|target|default|upstream|remote|origin|previous|planned)\b", label):
        return None
    name = _label_words(label)
    return next((fact for fact, spellings in _FACT_WORDS if _searchable(spellings).fullmatch(name)), None)


def names_one_step(heading: str) -> bool:
    """Tell "Next action" from "Next steps" and "Action items"."""
    name = words(split_remark(heading).name)
    return bool(re.search(r"\b(?:action|step|task|move)\b(?! (?:items|plan))", name))


def is_about_state(heading: str) -> bool:
    return bool(_STATE_WORDS.search(words(heading)))


def is_foreign(heading: str) -> bool:
    """Tell whether a heading is about another time or repository, as "Upstream" is."""
    return bool(_FOREIGN_WORDS.search(words(split_remark(heading).name)))


def offers_ideas(heading: str) -> bool:
    """Match "Possible future work" and "Next steps (optional)", but not "Next steps / Future work"."""
    name, remark = split_remark(heading)
    parts = _NAME_SEPARATOR.split(name)
    return all(lexicon.mentions(part, "idea") for part in parts) or lexicon.meanings(remark)[:1] == ("idea",)


def is_start_up(heading: str) -> bool:
    """Tell whether a heading is over the routine that starts any session, which is not the work itself."""
    return bool(_searchable(_START_UP_WORDS).search(words(heading)))


def calls_it_failed(name: str) -> bool:
    """Tell a name for failed approaches from one such as "Gotchas and dead ends", which holds remarks too."""
    name = words(name)
    return bool(re.search(_FAILED_WORDS, name)) and not re.search(_REMARK_WORDS, name)
