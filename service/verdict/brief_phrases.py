"""The sentences of the brief, in English and in Chinese."""

BRIEF_PHRASES = {
    "snapshot": ("Snapshot {name}", "快照 {name}"),
    "file": ("The handoff {name}", "交接报告 {name}"),
    "upload": ("The uploaded handoff", "上传的交接报告"),
    "consistent": (
        "{handoff} was read, and Git is as it was left: {state}",
        "已读取{handoff}，Git 状态与交接时一致：{state}",
    ),
    "state": ("on {branch} at {head}, {dirty}", "位于 {branch} 的 {head}，{dirty}"),
    "state.unborn": ("on {branch} with no commits yet", "位于 {branch}，尚无提交"),
    "dirty": ("with uncommitted work", "有未提交的改动"),
    "clean": ("with nothing uncommitted", "没有未提交的改动"),
    "drifted": (
        "{handoff} was read, but the workspace has changed since the handoff: {how}",
        "已读取{handoff}，但交接后工作区已发生变化：{how}",
    ),
    "unverified": (
        "{handoff} was read, but the workspace could not be fully checked against it: {how}",
        "已读取{handoff}，但无法完全核实工作区状态：{how}",
    ),
    "not_applicable": (
        "{handoff} was read; the workspace is not under Git, and file times show no change to "
        "the task's files",
        "已读取{handoff}；工作区未使用 Git，从文件时间看，任务文件在交接后没有改动",
    ),
    "not_applicable.unanchored": (
        "{handoff} was read; the workspace is not under Git and holds no file that the handoff names, "
        "so there was nothing to compare",
        "已读取{handoff}；工作区未使用 Git，也没有报告提到的文件，因此没有可比对的内容",
    ),
    "later_version": (
        "This handoff is version {version}, newer than the version 1 that Pickup supports, so it "
        "is given as plain text",
        "此交接报告的版本为 {version}，高于 Pickup 支持的版本 1，因此只按纯文本提供",
    ),
    "plain_text": (
        "No section of it was recognised, so it is given as plain text",
        "其中没有可识别的章节，因此只按纯文本提供",
    ),
    "empty": (
        "It is empty, so there is no goal or next step to pass on",
        "报告内容为空，没有可转交的目标或待办",
    ),
    "goal": ("The goal is {goal}", "任务目标是{goal}"),
    "goal.spec": ("The goal is to meet the requirements in {spec}", "任务目标是完成 {spec} 中的需求"),
    "goal.task": ("The handoff states no goal for {task}", "报告没有写明{task}的目标"),
    "goal.none": ("The handoff states no goal", "报告没有写明任务目标"),
    "progress.requirements": ("{done} of {total} requirements {verb} done", "{total} 项需求已完成 {done} 项"),
    "progress.one": ("the work done is {first}", "已完成{first}"),
    "progress.many": ("the work done is {first} and {rest} more", "已完成{first}等 {total} 项"),
    "progress.none": ("nothing is listed as done", "没有列出已完成的工作"),
    "stop": ("work stopped at {stop}", "目前停在{stop}"),
    "stop.none": ("no stop point is given", "未注明停顿点"),
    "goal_sentence": ("{goal}; {progress}, and {stop}", "{goal}；{progress}，{stop}"),
    "dead_ends.one": ("Avoid the dead end {dead_ends}", "请避开已排除的做法{dead_ends}"),
    "dead_ends.many": ("Avoid the dead ends {dead_ends}", "请避开已排除的做法{dead_ends}"),
    "dead_ends.none": ("No dead end is recorded", "报告没有记录踩过的坑"),
    "step": ("the first step is {step}", "第一步是{step}"),
    "step.none": ("no open step is listed", "没有列出待办"),
    "test": ("the work is tested with {command}", "用 {command} 验证"),
    "test.none": ("no way to test the work is given", "未给出验证方法"),
    "step_sentence": ("{dead_ends}; {step}, and {test}", "{dead_ends}；{step}，{test}"),
    "proceed": (
        "You asked not to wait, so the next agent can start now",
        "你已说明无需等待，接手的 Agent 可以直接开始",
    ),
    "confirm": ("Please confirm before the next agent changes anything", "请确认后再让接手的 Agent 动手修改"),
    "blocked": ("No agent should start", "暂不能派出 Agent"),
    "because": ("{decision}, because {causes}", "{causes}，{decision}"),
    "handoff_invalid": ("the handoff is not valid", "交接报告未通过校验"),
    "handoff_empty": ("the handoff has to be written again", "交接报告需要重写"),
    "handoff_incomplete": ("the handoff looks half-written", "交接报告似乎尚未写完"),
    "baseline_inferred": (
        "the handoff names no known commit, so it was compared with the one that last changed it",
        "交接报告没有记录可用的提交，比对的是最后改动它的那个提交",
    ),
    "handoff_guessed": (
        "there are several handoffs, and this one was chosen by a guess",
        "存在多份交接报告，这一份只是推测的结果",
    ),
    "superseded": ("the task has a newer snapshot", "同一任务已有更新的快照"),
    "too_old": ("the handoff is older than you allow or has no date", "交接报告已超过允许的时限或没有日期"),
    "other_workspace": ("it was written for another workspace", "它是为另一个工作区写的"),
    "workspace_claimed": (
        "{holder} has claimed the workspace until {until}",
        "工作区已被{holder}认领至 {until}",
    ),
    "claims_unavailable": (
        "it cannot be checked whether another agent holds the workspace",
        "无法确认是否有其他 Agent 占用工作区",
    ),
}
