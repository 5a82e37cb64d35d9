"""Know the words in which a handoff states how things stand, in English and Chinese.

Each word is listed once, under its meaning. A clause states something only if it starts with known words, so
a wording that is not listed states nothing.
"""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import pairwise, takewhile
from typing import Literal

State = Literal["none", "done", "dropped", "blocked", "waiting"]
Meaning = (
    State
    | Literal[
        "open", "later", "must", "need", "seek", "answer", "person", "halt", "obstacle", "doubt", "idea"
    ]
    | Literal["not", "but", "except", "if", "part", "filler", "number", "unknown"]
)

_WORDS: dict[Meaning, tuple[str, str]] = {
    "none": (
        "none, nothing, nobody, no, nope, nil, n a, na, zero, false, no longer, all clear, not applicable",
        "无, 没有, 暂无, 否, 不再",
    ),
    "done": (
        "done, complete, completed, finished, resolved, fixed, solved, cleared, unblocked, lifted, closed, "
        "shipped, merged, delivered, implemented, pass, passed, wrapped up, concluded, 100%, ✅, ✔, ✓, ☑",
        "完成, 完毕, 做完, 完工, 结束, 收尾完, 解决, 解除, 已修复, 已实现, 通过",
    ),
    "dropped": (
        "cancelled, canceled, abandoned, dropped, withdrawn, shelved, scrapped, discontinued, aborted, "
        "terminated, called off, wontfix, wont fix, wont do, no longer needed, no longer required",
        "已取消, 取消, 放弃, 废弃, 终止, 中止, 撤销, 不再需要, 不再继续",
    ),
    "blocked": (
        "blocked, blocker, blockers, blocking, blocks, roadblock, roadblocks, impediment, impediments, stuck",
        "阻塞, 阻碍, 受阻, 卡点, 卡住",
    ),
    "waiting": (
        "waiting, awaiting, awaits, waits, wait, await, on hold, parked, suspended, postponed, in review, "
        "ask the user, ask user, user to, owner to, human to, confirm with, check with, stand by, "
        "standing by, ready to merge, ready for merge",
        "等待, 等候, 等用户, 搁置, 暂缓, 挂起, 询问用户",
    ),
    # Work is under way.
    "open": (
        "in progress, wip, ongoing, underway, under way, in flight, active, open, started, starting, paused, "
        "working, continuing, partial, partially, partly, half, halfway, midway, mid, middle, almost, "
        "nearly, mostly, still, failing, in development, implementing, investigating, 🚧, 🔄",
        "进行中, 开发中, 正在, 部分, 基本, 接近, 一半, 仍",
    ),
    # Work is still to come.
    "later": (
        "yet, unfinished, incomplete, remaining, remain, remains, left, outstanding, next, todo, to do, "
        "about to, ready, ⏳",
        "尚未, 还未, 未完, 还差, 剩余, 待办, 下一步, 后续",
    ),
    "must": ("must, should, need to, needs to, has to, have to", "必须, 应该, 需要先, 还需, 还要"),
    # One of these two and an answer or a person mean waiting: "needs your decision", "get approval".
    "need": ("pending, need, needs, needed, require, requires, required, ready for, under", "待, 需要, 需"),
    "seek": ("get, obtain, request", "获得, 征得"),
    "answer": (
        "approval, approvals, review, decision, decisions, sign off, signoff, go ahead, confirmation, "
        "feedback, input, answer, reply, authorization",
        "审批, 审核, 批准, 评审, 确认, 拍板, 决定, 决策, 反馈, 回复, 授权, 验收",
    ),
    "person": (
        "user, users, owner, human, your, maintainer, reviewer, operator, customer, stakeholder",
        "用户, 使用者, 人类, 人工, 负责人",
    ),
    "halt": (
        "do not resume, do not continue, do not proceed, do not start, dont resume, dont continue, "
        "dont proceed, dont start, cannot proceed, cannot continue, cant proceed, cant continue",
        "不要继续, 请勿继续, 勿继续, 无需继续, 不要恢复, 不要开始, 无法继续",
    ),
    # Beside questions and risks, these tell a blocker from a remark.
    "obstacle": (
        "cannot, cant, unable, missing, lacks, down, offline, unavailable, unreachable, broken, fails, "
        "failed, expired, revoked, denied, locked, exhausted, outage, access, credentials, permission, "
        "permissions, not available, not ready",
        "无法, 缺少, 权限, 失败, 不可用",
    ),
    "doubt": (
        "whether, may, might, could, unclear, undecided, tbd, decide, choose, determine, clarify, question, "
        "questions, risk, risks, concern, concerns, caveat, note, notes, warning, fyi, minor, limitation, "
        "assumption, workaround",
        "是否, 可能, 风险, 疑问, 备注, 注意",
    ),
    "idea": (
        "future, idea, ideas, candidates, optional, optionally, nice to have, nice to haves, someday, maybe, "
        "potential, possible, consider, out of scope, if desired, deferred, intentional",
        "未来, 将来, 以后, 今后, 可做, 可选, 候选, 潜在, 想法",
    ),
    "not": (
        "not, none of, non, never, isnt, arent, doesnt, dont, hasnt, havent, to be, ❌",
        "未, 不, 非, 没",
    ),
    "but": ("but, however, though", "但, 不过"),
    "except": ("except, other than, apart from, besides", "除了"),
    "if": ("if, when, once, until, unless, before, after, without", "如果, 若, 直到, 之前"),
    # With a number, one of these is a part of the task, whose end is not the task's.
    "part": ("phase, stage, wave, sprint, slice, batch, round", "阶段"),
    # These add nothing to what a clause states.
    "filler": (
        "a, an, the, this, that, these, it, its, there, we, i, all, everything, any, is, are, was, were, be, "
        "been, has, have, what, whats, and, of, for, on, in, at, by, from, to, as, with, per, here, now, "
        "right, currently, current, already, fully, so far, present, moment, time, today, yesterday, "
        "earlier, anymore, further, more, else, other, known, major, critical, hard, immediate, planned, "
        "requested, identified, successfully, officially, task, tasks, work, project, feature, effort, "
        "handoff, session, milestone, step, steps, item, items, action, actions, issue, issues, problem, "
        "problems, requirements, reason, status, report, commit, pr, see, shows, prints",
        "已, 已经, 均, 都, 全部, 所有, 本, 此, 该, 被, 的, 了, 中, 项, 当前, 目前, 暂时, 现在, 主要, 已知, "
        "任务, 工作, 项目, 事项, 步骤, 问题, 因素, 原因, 任何",
    ),
}

# An instruction starts with one of these.
_VERBS = """
    add address adjust analyze answer apply archive audit begin benchmark build bump capture change check
    choose clean close collect commit compare complete configure confirm connect continue convert copy cover
    create cut debug decide define delete deploy design determine diagnose disable do document draft draw drop
    edit enable ensure evaluate execute expand explore export expose extend extract figure fill finalize find
    finish fix focus follow gather generate go handle harden identify implement import improve inspect install
    integrate introduce investigate keep land launch load look make measure merge migrate monitor move open
    optimize package patch perform pick plan polish populate port prepare proceed profile publish pull push
    re read rebase rebuild record redo reduce refactor refine refresh regenerate register release remove
    rename repair replace reproduce rerun research resolve restart restore resume retry revert review rewrite
    run scaffold send set setup ship simplify split spread start stop submit switch sync tackle tag take test
    trace track translate triage try tune turn update upgrade upload use validate verify wire work wrap write
    修 改 补 加 增 添 写 编写 实现 完成 完善 继续 开始 运行 执行 跑 测试 验证 检查 确认 排查 调查 处理
    接入 对接 更新 升级 删除 移除 迁移 重构 优化 整理 提交 推送 合并 发布 部署 创建 新建 新增
    设计 阅读 读 把 将 按 做 推进 先
"""
# These may stand before the verb.
_BEFORE_A_VERB = (
    "then, now, first, next, finally, also, please, just, and, manually, 然后, 再, 请, 接着, 最后"
)
_REASONS = frozenset(
    {"by", "on", "until", "pending", "because", "due", "in", "as", "since", "per", "于", "因"}
)
_OBJECT_STARTS = "the, a, an, each, every, all, it, them, this, these, those"
# A sentence that starts with one of these reports something.
_SUBJECTS = (
    "we, were, weve, i, it, its, this, that, thats, there, they, all, everything, nothing, none, no, 已"
)
# Each of these stands for something that an earlier sentence names.
_PRONOUNS = "it, them, this, that, these, those, either, so, 它, 它们, 这些, 这样"

# Traditional characters of the words here and in `names`.
_SIMPLIFIED = str.maketrans(
    "務標與線項關鍵決當頓點辦驗證測訴過敗嘗複彎來個階後續驟優開發處實現沒餘遺會話對輪礙風險問題確認狀態進"
    "檔動變單陣選採匯區乾淨碼雜湊錄報專徑計劃畫衚衕時間試給備註條馬執還圖議麼繼參資準薦號稱筆樹倉庫況覽訊"
    "環歷歸遊規範順約紅鐵則無類暫畢結棄廢終銷擱緩掛詢戶須應該獲審評饋覆權負責請潛將經補"
    "寫編運檢調級刪遷構併佈創設閱讀著們這樣嚴",
    "务标与线项关键决当顿点办验证测诉过败尝复弯来个阶后续骤优开发处实现没余遗会话对轮碍风险问题确认状态进"
    "档动变单阵选采汇区干净码杂凑录报专径计划划胡同时间试给备注条马执还图议么继参资准荐号称笔树仓库况览讯"
    "环历归游规范顺约红铁则无类暂毕结弃废终销搁缓挂询户须应该获审评馈复权负责请潜将经补"
    "写编运检调级删迁构并布创设阅读着们这样严",
)
# A number, a date or a hash; a word; any other character that is not ASCII.
_TOKEN = re.compile(r"[a-f]{0,6}\d[\da-z%]*(?:[./:-]\d+)*|[a-z\xc0-\u052f]+|[^\x00-\x7f]")
_CLAUSE_END = re.compile(r"[.;:,!?](?!\w)|[()\[\]|—–→\n。；：，！？（）【】]| --? ")
_REMARK_EDGE = re.compile(r"[()\[\]—–（）【】]| --? |(?=[✅✔✓])")
_LONGEST_PHRASE = 4  # in tokens
_CHARACTERS_READ = 600

Tokens = tuple[str, ...]


def simplified(text: str) -> str:
    return text if text.isascii() else text.translate(_SIMPLIFIED)


def plain(text: str) -> str:
    """Return the start of a text in lower case and without emphasis, for matching its words."""
    return simplified(re.sub(r"[*`\ufe0f]|\b_+|_+\b", "", text[:_CHARACTERS_READ])).lower().strip()


@lru_cache(maxsize=4096)
def _tokens(text: str) -> Tokens:
    found = _TOKEN.findall(re.sub("['’]", "", unicodedata.normalize("NFKC", plain(text))))
    return tuple(token for token in found if token[0].isalnum() or token in "✅✔✓☑❌🚧⏳🔄")


@cache
def _phrases(listed: str, separator: str | None = ",") -> frozenset[Tokens]:
    return frozenset(map(_tokens, listed.split(separator)))


@cache
def _dictionary() -> dict[Tokens, Meaning]:
    return {
        phrase: meaning
        for meaning, languages in reversed(_WORDS.items())
        for listed in languages
        for phrase in _phrases(listed)
    }


@lru_cache(maxsize=4096)
def _meanings(text: str) -> tuple[Meaning, ...]:
    """Give the meaning of each word. The longest listed phrase wins, so "no longer needed" is not "no"."""
    tokens, dictionary = _tokens(text), _dictionary()
    found: list[Meaning] = []
    start = 0
    while start < len(tokens):
        lengths = range(min(_LONGEST_PHRASE, len(tokens) - start), 0, -1)
        length = next((each for each in lengths if tokens[start : start + each] in dictionary), 1)
        unlisted: Meaning = "unknown" if tokens[start].isalpha() else "number"
        found.append(dictionary.get(tokens[start : start + length], unlisted))
        start += length
    return tuple(found)


def meanings(text: str) -> tuple[Meaning, ...]:
    return _meanings(text[:_CHARACTERS_READ])


def mentions(text: str, *wanted: Meaning) -> bool:
    return any(meaning in wanted for meaning in meanings(text))


def clauses(text: str) -> list[str]:
    """Split the start of a text at its punctuation."""
    return [clause for clause in _CLAUSE_END.split(plain(text)) if _tokens(clause)]


def state_of_clause(clause: str) -> State | None:
    """Tell what a clause states, as "all work is done" and "cancelled by the user" do."""
    all_words = meanings(clause)
    known = list(takewhile(lambda meaning: meaning != "unknown", all_words))
    is_whole = len(known) == len(all_words)
    if _is_denial(known, is_whole) or (known[:1] == ["none"] and _tokens(clause)[0] == "none"):
        return "none"
    # "If blocked, ask" and "not done" state nothing.
    stated = list(takewhile(lambda meaning: meaning not in ("none", "not", "if", "idea", "doubt"), known))
    if "halt" in stated and "if" in all_words:
        return "waiting"
    if "halt" in stated and is_whole and "part" not in known:  # "Do not start phase 2" is a rule
        return "dropped"
    if "waiting" in stated or _waits_for_a_person(stated, is_whole):
        return "waiting"
    # "Blocked by the review" and "Dropped in favour of SQL", but not "Blocked users" or "Dropped the cache".
    is_explained = is_whole or not _REASONS.isdisjoint(_tokens(clause)[: len(known) + 1])
    for state in ("dropped", "blocked"):
        if state in stated and is_explained and "person" not in stated[: stated.index(state)]:
            return state
    if is_whole and "done" in stated and set(known[: known.index("done")]) <= {"filler", "open", "later"}:
        return "done" if set(known) <= {"done", "filler", "number"} or _is_all_that_was_open(known) else None
    return None


def _is_denial(known: list[Meaning], is_whole: bool) -> bool:
    """Match "none so far", "no open blockers" and "not blocked", but not "no approval yet"."""
    denies = "none" in known or ("not" in known and "blocked" in known)
    harmless = {"none", "not", "filler", "open", "later", "need", "blocked", "idea", "part"}
    if "need" in known:
        harmless |= {"answer", "person"}
    return is_whole and denies and set(known) <= harmless


def _waits_for_a_person(stated: list[Meaning], is_whole: bool) -> bool:
    """Match "needs your decision", "get approval" and "the user must", but not "review pending work"."""
    words = [meaning for meaning in stated if meaning != "filler"]
    if is_whole and len({"need", "answer", "person"}.intersection(words)) >= 2:
        return True
    pairs = set(pairwise(words))
    seeks_an_answer = "seek" in words and "answer" in words[words.index("seek") :]
    return seeks_an_answer or not pairs.isdisjoint(
        {("need", "answer"), ("need", "person"), ("person", "must")}
    )


def _is_all_that_was_open(known: list[Meaning]) -> bool:
    """Match "all remaining tasks are done", but not "almost done"."""
    return known[:3] == ["filler", "later", "filler"] and set(known[3:]) <= {"done", "filler"}


def state_of(text: str) -> State | None:
    """Tell what a text states in its first clause. "None, except the key" states nothing."""
    if meanings(text[:40])[:1] == ("unknown",):  # as most entries do
        return None
    first_two = clauses(text)[:2]
    if not first_two or any(mentions(clause, "except") for clause in first_two):
        return None
    return state_of_clause(first_two[0])


def states_in(text: str) -> list[State]:
    return [state for clause in clauses(text) if (state := state_of_clause(clause))]


def mark_on(text: str) -> State | None:
    """Read the mark on an entry, as in "Backfill (DONE)", "[BLOCKED] Deploy" and "Cancelled: the export"."""
    text = plain(text)
    if text.startswith(("✅", "✔", "✓", "☑", "~~")):
        return "done"
    remarks = [remark for remark in _REMARK_EDGE.split(text) if _tokens(remark)]
    if remarks and meanings(remarks[-1]) == ("number",):  # "x — done — 1a2b3c4"
        remarks.pop()
    if len(remarks) > 1 and remarks[-1].strip() in "✅✔✓" and meanings(remarks[-2])[-1] == "filler":
        return None  # "Check that the badge shows ✅"
    label, colon, _ = re.sub("：", ":", remarks[0]).partition(":") if remarks else ("", "", "")
    marks = [label] if colon or len(remarks) > 1 else []
    marks += remarks[1:][-1:]
    if any(set(meanings(mark)) - {"filler"} == {"person"} for mark in marks):  # "User: sign the form"
        return "waiting"
    return next((state for mark in marks if (state := state_of(mark)) not in (None, "none")), None)


def depends_on_a_person(step: str) -> bool:
    """Match "Deploy after approval" and "More when the owner asks", but not "Log it when a user leaves"."""
    pairs = set(pairwise(each for each in meanings(step) if each != "filler"))
    return ("if", "answer") in pairs or (("if", "person") in pairs and not is_instruction(step))


def speaks_of_open_work(text: str) -> bool:
    """Tell whether a text says that something is still to do. What follows "ideas" or "optional" is not."""
    for clause in clauses(text):
        owed = list(takewhile(lambda meaning: meaning != "idea", meanings(clause)))
        is_open = not {"open", "later", "must", "need", "but", "except", "waiting", "blocked"}.isdisjoint(
            owed
        )
        if (is_open or ("not", "done") in pairwise(owed)) and not _is_at_rest(clause):
            return True
        if len(owed) < len(meanings(clause)):
            break
    return False


def _is_at_rest(clause: str) -> bool:
    return (meanings(clause)[0] == "none" or state_of_clause(clause) == "done") and "yet" not in _tokens(
        clause
    )


def _starts_with(tokens: Tokens, phrases: frozenset[Tokens]) -> int:
    """Return the length of the phrase that the tokens start with, or 0."""
    return next((length for length in (2, 1) if tokens[:length] in phrases and len(tokens) >= length), 0)


def is_instruction(text: str) -> bool:
    """Tell whether some clause starts with a verb, or says what must be done."""
    return any(_orders(clause) and state_of_clause(clause) is None for clause in clauses(text))


def _orders(clause: str) -> bool:
    words, tokens = meanings(clause), _tokens(clause)
    if "must" in words:
        return {"none", "not"}.isdisjoint(words[: words.index("must") + 2])
    tokens = tokens[_starts_with(tokens, _phrases(_BEFORE_A_VERB)) :]
    if _starts_with(tokens, _phrases(_VERBS, None)):
        return "not" not in words[:2]
    # Any other plain word before an object is a verb too, as in "Round each line".
    is_plain_word = (
        words[0] in ("unknown", "part") and not tokens[0].endswith(("ed", "ing", "s")) if tokens else False
    )
    return is_plain_word and bool(_starts_with(tokens[1:], _phrases(_OBJECT_STARTS)))


def is_report(text: str) -> bool:
    """Tell whether a text starts as one that says what is or was so: "Put to rest", "We are good"."""
    tokens = _tokens(text[:80])
    is_past = bool(tokens) and tokens[0].endswith("ed") and not tokens[0].endswith("eed")
    has_a_copula = not {"is", "was", "are", "were", "been"}.isdisjoint(tokens[1:5])
    return is_past or has_a_copula or bool(_starts_with(tokens, _phrases(_SUBJECTS)))


def points_back(sentence: str) -> bool:
    """Tell whether a short sentence cannot be understood alone, as "Do not add them" cannot."""
    tokens = _tokens(sentence[:80])[:7]
    for start in range(len(tokens)):
        if length := _starts_with(tokens[start:], _phrases(_PRONOUNS)):
            following = meanings(" ".join(tokens[start + length : start + length + 1]))
            if tokens[start] in ("it", "them", "它") or following in ((), ("if",)):
                return True
    return False
