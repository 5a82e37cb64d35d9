"""The sentences of the brief, in English and in Chinese."""

_STATE = {
    "upload": ("the uploaded handoff", "上传的交接报告"),
    "inferred.commit": (" (state inferred from its last commit)", "（交接时的状态由它的最后一次提交推断）"),
    "inferred.reflog": (" (state inferred from the reflog)", "（交接时的状态由 reflog 推断）"),
    "consistent": (
        "Git is as {handoff} left it{inferred}: {state}",
        "对照 {handoff}{inferred}，Git 状态与交接时一致：{state}",
    ),
    "state": ("{branch} at {head}", "{branch} 位于 {head}"),
    "state.unborn": ("{branch} before its first commit", "{branch} 尚无提交"),
    "uncommitted.none": (", with nothing uncommitted", "，没有未提交的改动"),
    "uncommitted.one": (", with 1 uncommitted file", "，有 1 个未提交的文件"),
    "uncommitted.many": (", with {count} uncommitted files", "，有 {count} 个未提交的文件"),
    "drifted": (
        "Compared with {handoff}{inferred}, the workspace has changed since the handoff: {how}",
        "对照 {handoff}{inferred}，交接后工作区已发生变化：{how}",
    ),
    "unverified": (
        "The workspace could not be fully checked against {handoff}{inferred}: {how}",
        "对照 {handoff}{inferred}，无法完全核实工作区状态：{how}",
    ),
    "probably_by": (
        "this is probably the work of {holder}, whose claim {ending}",
        "这些改动很可能来自 {holder}，其认领{ending}",
    ),
    "ended.active": ("is still active", "仍然有效"),
    "ended.expired": ("expired", "已过期"),
    "ended.released": ("was released", "已释放"),
    "ended.freed": ("was freed by an operator", "已被管理员解除"),
    "ended.done": ("ended as done", "以完成结束"),
    "ended.failed": ("ended as failed", "以失败结束"),
    "more_findings": ("and {count} more", "另有 {count} 项"),
    "not_applicable": (
        "The workspace is not under Git, and file times show no change to the task's files since {handoff}",
        "工作区未使用 Git；对照 {handoff}，从文件时间看，任务文件在交接后没有改动",
    ),
    "not_applicable.unanchored": (
        "The workspace is not under Git and holds no file that {handoff} names, "
        "so there was nothing to compare",
        "工作区未使用 Git；对照 {handoff}，其中提到的文件都不存在，因此没有可比对的内容",
    ),
    "later_version": (
        "This handoff is version {version}, newer than the version 1 that Pickup supports, so it "
        "is given as plain text",
        "此交接报告的版本为 {version}，高于 Pickup 支持的版本 1，因此只按纯文本提供",
    ),
}

_TASK = {
    "plain_text": (
        "No section of the handoff was recognised, so it is given as plain text",
        "交接报告中没有可识别的章节，因此只按纯文本提供",
    ),
    "empty": ("The handoff is empty", "交接报告内容为空"),
    "nothing_to_quote": (
        "Pickup found no goal or next step in the handoff, so read it yourself",
        "Pickup 未从交接报告中找到目标或下一步，请直接阅读原文",
    ),
    "goal": ("The goal: {goal}", "目标：{goal}"),
    "goal.spec": ("The goal: meet the requirements in {spec}", "目标：完成 {spec} 中的需求"),
    "goal.task": ("The task: {task}", "任务：{task}"),
    "goal.title": ("Its title: {title}", "标题：{title}"),
    "progress.requirement": ("{done} of 1 requirement done", "1 项需求已完成 {done} 项"),
    "progress.requirements": ("{done} of {total} requirements done", "{total} 项需求已完成 {done} 项"),
    "progress.one": ("1 item done", "已完成 1 项"),
    "progress.many": ("{done} items done", "已完成 {done} 项"),
    "stop.place": ("stopped at {place}", "停在 {place}"),
    "stop.status": ("where it stood: {status}", "交接时的进展：{status}"),
    "first_of": (" (1 of {total})", "（共 {total} 项）"),
    "blocker": ("blocker{count}: {text}", "阻塞项{count}：{text}"),
    "constraint": ("constraint{count}: {text}", "约束{count}：{text}"),
    "earlier.constraint": ("an earlier snapshot's constraint: {text}", "早先快照中的约束：{text}"),
    "earlier.dead_end": ("an earlier snapshot warns of {text}", "早先的快照提醒：{text}"),
    "step": ("next: {step}", "下一步：{step}"),
    "step_and_test": ("{step}, and {test}", "{step}，{test}"),
    "test": ("test with {command}{folder}", "{folder}用 {command} 测试"),
    "test.check": ("check with {command}{folder}", "{folder}用 {command} 检查"),
    "test.folder": (" in {folder}", "在 {folder} 中"),
    "ruled_out": ("already ruled out: {text}", "已排除：{text}"),
    "remark": ("keep in mind: {text}", "注意：{text}"),
}

_DECISION = {
    "proceed": ("You asked not to wait, so the next agent can start now", "你已说明无需等待，可以直接开始"),
    "approved": (
        "{person} said yes to this state, so the next agent can start now",
        "{person} 已确认当前状态，可以直接开始",
    ),
    "confirm": ("Confirm to start", "确认后即可开始"),
    "confirm.because": ("{causes}, so check that before you confirm", "{causes}，请核实后再确认"),
    "blocked": ("No agent should start, because {causes}", "{causes}，暂不能派出 Agent"),
    "and": (" and ", "，"),
    "cause.handoff_invalid": ("the handoff is not valid", "交接报告未通过校验"),
    "cause.handoff_empty": ("the handoff has to be written again", "交接报告需要重写"),
    "cause.handoff_incomplete": ("the handoff looks half-written", "交接报告似乎尚未写完"),
    "cause.baseline_inferred": (
        "a squash or a late commit can hide work from that comparison",
        "压缩合并或延后提交可能使这次比对遗漏改动",
    ),
    "cause.handoff_guessed": (
        "this handoff is a guess among several",
        "存在多份交接报告，这一份只是推测的结果",
    ),
    "cause.too_old": (
        "the handoff is older than you allow or has no date",
        "交接报告已超过允许的时限或没有日期",
    ),
    "cause.workspace_claimed": (
        "{holder} has claimed the workspace until {until}",
        "工作区已被 {holder} 认领至 {until}",
    ),
    "cause.claims_unavailable": (
        "Pickup cannot tell whether another agent holds the workspace",
        "无法确认是否有其他 Agent 占用工作区",
    ),
    # Each of these gives a cause and its remedy.
    "held.conflict_markers": (
        "the handoff holds conflict markers, so resolve the conflict first",
        "交接报告中留有冲突标记，请先解决冲突",
    ),
    "held.superseded": (
        "the handoff is superseded, so pick up the one that replaces it",
        "交接报告已被取代，请改用取代它的那一份",
    ),
    "held.other_workspace": (
        "the handoff seems to belong to another workspace, so pick it up there",
        "交接报告看来属于另一个工作区，请到那里接手",
    ),
    "held.task_finished": (
        "the handoff says that the task is finished, so archive it or write a new one",
        "交接报告表明任务已完成，请将其归档或另写一份",
    ),
    "held.attempt_done": (
        "the last agent on this handoff ended as done, so write a new handoff or confirm to run it again",
        "上一个接手的 Agent 已报告完成，请另写一份交接报告，或确认要再执行一次",
    ),
    "held.attempt_unknown": (
        "the last agent on this handoff reported no outcome, so check that it has stopped and what it did "
        "before you confirm",
        "上一个接手的 Agent 没有报告结果，请核实它已停止及其完成的工作后再确认",
    ),
    "held.attempt_failed": (
        "the last agent on this handoff failed, so find out why before you confirm",
        "上一个接手的 Agent 失败了，请查明原因后再确认",
    ),
    "held.task_blocked": (
        "the task is blocked, so clear the blocker first or confirm to start despite it",
        "任务受阻，请先解除阻塞，或确认仍要开始",
    ),
}

BRIEF_PHRASES = _STATE | _TASK | _DECISION
