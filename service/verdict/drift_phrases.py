"""The clause and the remedy of each drift finding, in English and in Chinese."""

_CLAUSES = {
    "branch_changed": ("the branch was {was} and is now {now}", "分支由 {was} 变为 {now}"),
    "detached": ("a detached HEAD", "detached HEAD"),
    "head_ahead": (
        "HEAD is {commits} past {base}{touching}",
        "HEAD 在 {base} 之后新增了 {commits}{touching}",
    ),
    "touching": (", which changed {paths}", "，改动了 {paths}"),
    "only_handoff": (", which changed only the handoff", "，只改动了交接文件"),
    "handoff_with_its_work": (
        ", which committed the handoff and the work that it describes, unchanged",
        "，只是原样提交了交接文件及其描述的工作",
    ),
    "rebased": (
        "; it was rebased with every patch kept, onto changes to {paths}",
        "；变基保留了全部补丁，新基线改动了 {paths}",
    ),
    "work_merged": (
        "the work committed on {was} has been merged into {now}",
        "{was} 上已提交的工作已合入 {now}",
    ),
    "work_lost": ("the uncommitted work in {paths} is gone", "{paths} 中未提交的改动已不在"),
    "no_files": (", with no file changed", "，未改动任何文件"),
    "paths_unknown": (", whose files this partial clone cannot list", "，此部分克隆无法列出改动的文件"),
    "not_the_tasks": (", outside the task's files", "，不涉及任务文件"),
    "unanchored": (
        ", and the handoff names no existing file to judge that by",
        "，而交接报告未提到任何现存文件，无法判断是否相关",
    ),
    "head_behind": (
        "HEAD was moved back {commits} from {base}{touching}",
        "HEAD 从 {base} 回退了 {commits}{touching}",
    ),
    "head_diverged": (
        "history was rewritten or switched, so that {base} is no longer behind HEAD{touching}",
        "历史已被改写或切换，{base} 不再是 HEAD 的祖先{touching}",
    ),
    "same_tree": (", though the files are the same", "，但文件内容相同"),
    "head_unknown": (
        "HEAD is not the recorded commit {base}, which is not in this repository",
        "HEAD 不是记录的提交 {base}，且本仓库中找不到该提交",
    ),
    "shallow": (" (the clone is shallow)", "（这是浅克隆）"),
    "became_dirty": (
        "the tree was clean and now has uncommitted changes in {paths}",
        "工作区原本干净，现有未提交的改动：{paths}",
    ),
    "in_the_stash": ("the uncommitted work in {paths} is in the stash", "{paths} 中未提交的改动已存入 stash"),
    "became_clean.stashed": (
        "the uncommitted work seems to have been stashed",
        "未提交的改动看来已被存入 stash",
    ),
    "became_clean.both": (
        "the uncommitted work was committed or stashed",
        "未提交的改动已被提交或存入 stash",
    ),
    "became_clean.unsure": (
        "the uncommitted work was committed or lost, and Git does not show which",
        "未提交的改动已被提交或已丢失，从 Git 中无法判断",
    ),
    "became_clean.lost": (
        "the uncommitted work is gone, and Git shows no new commit or stash of it, so it may be lost",
        "未提交的改动已不在，Git 中也没有对应的新提交或 stash，可能已丢失",
    ),
    "edited_after_handoff": ("someone has edited {paths}", "{paths} 被修改过"),
    "maybe_removed": (
        "something may have been removed or undone at {paths}",
        "{paths} 处可能有内容被删除或撤销",
    ),
    "git_was_used": (
        "a Git command such as reset, stash, checkout or add was run, and may have dropped staged work",
        "此后运行过 reset、stash、checkout 或 add 等 Git 命令，暂存的改动可能已丢失",
    ),
    "fingerprint_changed": (
        "the uncommitted content no longer matches the recorded fingerprint",
        "未提交的内容与记录的指纹不一致",
    ),
    "operation_in_progress": ("a {operation} is in progress", "有未完成的 {operation} 操作"),
    "conflicts": ("there are unresolved conflicts", "存在未解决的冲突"),
    "not_recorded.version": ("the fields of a later version are not read", "更高版本的字段不予解读"),
    "not_recorded.block": ("the handoff records no usable Git state", "交接报告没有记录可用的 Git 状态"),
    "not_recorded.fields": ("the handoff does not record {fields}", "交接报告没有记录{fields}"),
    "field.branch": ("the branch", "分支"),
    "field.head": ("the commit", "提交"),
    "not_recorded.upload": (
        "uploaded text has no file time, so work that is not committed cannot be compared",
        "上传的文本没有文件时间，无法比对未提交的内容",
    ),
    "not_recorded.upload_to_ignored_workspace": (
        "Git tracks nothing in this workspace and uploaded text has no file time, so no file can be compared",
        "Git 未跟踪此工作区的任何文件，上传的文本又没有文件时间，无法比对文件",
    ),
    "doubt.short_reflog": (
        "the handoff lacks Git facts, and the reflog does not reach back to when it was written",
        "交接报告没有完整记录 Git 状态，reflog 也追溯不到写下它的时刻",
    ),
    "doubt.unlogged_move": (
        "the handoff lacks Git facts, and HEAD has moved since in a way that the reflog does not show",
        "交接报告没有完整记录 Git 状态，而此后 HEAD 有过 reflog 未能体现的移动",
    ),
    "doubt.copied": (
        "the handoff lacks Git facts, and the workspace seems to be a copy, so the file's time says nothing",
        "交接报告没有完整记录 Git 状态，而工作区看来是副本，文件时间不足为据",
    ),
    "doubt.history_cut": (
        "the handoff lacks Git facts, and this shallow or partial clone lacks the history to find its own",
        "交接报告没有完整记录 Git 状态，而此浅克隆或部分克隆缺少找到其来源所需的历史",
    ),
    "doubt.old_date": (
        "the handoff lacks Git facts, and its stated date is over a day before it was committed or saved",
        "交接报告没有完整记录 Git 状态，且其注明的日期比提交或保存的时间早一天以上",
    ),
    "doubt.work_not_there": (
        "the handoff speaks of uncommitted work, which is not here",
        "交接报告提到了未提交的改动，但这里没有",
    ),
    "record_unavailable": (
        "the store is down or full, so Pickup's own record could not be used, and weaker evidence was",
        "存储不可用或已满，无法使用 Pickup 自己的记录，只能依据较弱的证据",
    ),
    "too_large": (
        "a file over 256 MiB is not read, so its content cannot be compared{where}",
        "超过 256 MiB 的文件不予读取，无法比对内容{where}",
    ),
    "no_repository": (
        "the handoff records Git state, but there is no repository here",
        "交接报告记录了 Git 状态，但这里没有仓库",
    ),
    "outside_root": ("a Git folder lies outside the root{where}", "Git 目录位于根目录之外{where}"),
    "broken": ("Git cannot read the repository{where}", "Git 无法读取仓库{where}"),
    "git_too_old": ("the Git that Pickup runs is too old{where}", "Pickup 所用的 Git 版本过旧{where}"),
    "refs_elsewhere": (
        "extensions.refStorage keeps the refs outside the Git folder, which Pickup does not support{where}",
        "extensions.refStorage 把引用存放在 Git 目录之外，Pickup 不支持这种布局{where}",
    ),
    "timeout": ("Git did not answer within {detail} s", "Git 在 {detail} 秒内没有响应"),
    "unreadable_files": ("some files cannot be read{where}", "部分文件无法读取{where}"),
    "filtered_files": (
        "files that pass through a Git filter such as LFS were touched and cannot be compared{where}",
        "经 Git 过滤器（如 LFS）处理的文件被动过，无法比对{where}",
    ),
    "too_many_files": ("there are too many files to compare{where}", "文件过多，无法全部比对{where}"),
    "too_many_paths": (
        "the handoff names too many paths to look them all up",
        "交接报告提到的路径过多，无法全部查找",
    ),
    "aside": (" ({text})", "（{text}）"),
}

_REMEDIES = {
    "branch_changed": (
        "Switch back, or confirm that the task goes on here. In a detached CI checkout, pass `branch`.",
        "请切回原分支，或确认任务在此分支继续。CI 的游离检出请传入 `branch`。",
    ),
    "branch_gone": (
        "That branch is not here any more. Confirm that the task goes on on this one.",
        "原分支已不存在。请确认任务是否在当前分支继续。",
    ),
    "work_merged": (
        "Check which steps are still open. Go on from the present branch, or start a new one.",
        "请核对哪些待办仍未完成，并从当前分支继续或另建分支。",
    ),
    "work_lost": (
        "Look for it in `git stash list` and `git fsck --lost-found` before redoing it.",
        "重做之前，请先在 `git stash list` 和 `git fsck --lost-found` 中查找。",
    ),
    "record_unavailable": ("Ask again when the store is back.", "请在存储恢复后重试。"),
    "too_large": (
        "Have Git ignore it, or move it out of the workspace.",
        "请让 Git 忽略它，或把它移出工作区。",
    ),
    "doubt.history_cut": (
        "Fetch the full history (`git fetch --unshallow`).",
        "请获取完整历史（`git fetch --unshallow`）。",
    ),
    "doubt.work_not_there": (
        "Find out whether it was committed or stashed, or is in another checkout.",
        "请确认这些改动是已提交、已存入 stash，还是留在了别的检出中。",
    ),
    **dict.fromkeys(
        ("doubt.short_reflog", "doubt.unlogged_move", "doubt.copied", "doubt.old_date"),
        (
            "Read `git log` for what has happened since the handoff.",
            "请查看 `git log`，了解交接之后发生了什么。",
        ),
    ),
    "head_ahead": (
        "Read the new commits: they may have done or undone part of the task.",
        "请先阅读新提交，它们可能已完成或撤销了部分任务。",
    ),
    "only_handoff": ("Nothing to do.", "无需处理。"),
    "head_behind": (
        "Find out why the commits were dropped. `git reflog` has them.",
        "请查明提交被丢弃的原因，`git reflog` 中仍可找到。",
    ),
    "head_diverged": (
        "Compare the two commits. Do not reset to the recorded one: that would undo later work.",
        "请比对两个提交。不要重置到记录的提交，那会撤销之后的工作。",
    ),
    "head_unknown": (
        "Fetch the full history (`git fetch --unshallow`), or check that this is the right repository.",
        "请获取完整历史（`git fetch --unshallow`），或确认仓库是否正确。",
    ),
    "became_dirty": (
        "Read the diff, and find out whose changes these are.",
        "请查看 diff，确认这些改动来自何人。",
    ),
    "in_the_stash": (
        "Find it with `git stash list`, and bring it back with `git stash apply`.",
        "请用 `git stash list` 找到它，再用 `git stash apply` 恢复。",
    ),
    "became_clean": (
        "Look for the work in `git log` and `git stash list` before redoing it.",
        "重做之前，请先在 `git log` 和 `git stash list` 中查找。",
    ),
    "edited_after_handoff": (
        "Read these files again: the handoff may be out of date.",
        "请重新阅读这些文件，交接报告可能已过时。",
    ),
    "maybe_removed": (
        "Check that nothing is missing: file times cannot tell.",
        "仅凭文件时间无法判断，请确认没有内容丢失。",
    ),
    "fingerprint_changed": ("Read the diff against what the handoff describes.", "请对照交接报告查看 diff。"),
    "operation_in_progress": ("Finish or abort it first.", "请先完成或中止该操作。"),
    "not_recorded": (
        "Check Git by hand. Have the writer record branch, head, dirty and the fingerprint from `/v1/state`.",
        "请手动检查 Git，并让写入方记录 branch、head、dirty 以及 `/v1/state` 给出的指纹。",
    ),
    "ignored_workspace": (
        "Save the handoff in the workspace, and give its path.",
        "请把交接报告保存到工作区，并给出其路径。",
    ),
    "no_repository": ("Mount the checkout together with its `.git`.", "请连同 `.git` 一起挂载。"),
    "outside_root": (
        "Make the root a folder that holds the whole repository, and set PICKUP_HOST_ROOT to its host path.",
        "请把包含整个仓库的目录设为根目录，并将 PICKUP_HOST_ROOT 设为它在宿主机上的路径。",
    ),
    "broken": (
        "Run `git status` there and repair what it reports.",
        "请在该目录运行 `git status` 并修复报告的问题。",
    ),
    "git_too_old": (
        "Upgrade the Git on Pickup's PATH. If that is the image's, run Pickup on the host instead.",
        "请升级 Pickup 的 PATH 中的 Git。若用的是镜像中的 Git，请改在宿主机上运行 Pickup。",
    ),
    "refs_elsewhere": ("Check Git by hand.", "请手动检查 Git。"),
    "line_endings": (
        "Some files have CRLF where Git has LF. If `git config core.autocrlf` says true on the host, "
        "as on Windows, set PICKUP_GIT_AUTOCRLF=true.",
        "部分文件使用 CRLF，而 Git 中为 LF。若宿主机上 `git config core.autocrlf` 为 true"
        "（Windows 默认如此），请设置 PICKUP_GIT_AUTOCRLF=true。",
    ),
    "timeout": (
        "Check the mount, or raise PICKUP_GIT_TIMEOUT_SECONDS.",
        "请检查挂载，或调大 PICKUP_GIT_TIMEOUT_SECONDS。",
    ),
    "unreadable_files": (
        "Run Pickup as a user who may read them. In compose, set `PICKUP_USER=$(id -u):$(id -g)`.",
        "请以有读取权限的用户运行 Pickup。使用 compose 时，请设置 `PICKUP_USER=$(id -u):$(id -g)`。",
    ),
    "filtered_files": (
        "Run `git status` on the host, where the filter may run.",
        "请在可运行过滤器的宿主机上执行 `git status`。",
    ),
    "too_many_files": ("Have Git ignore generated files.", "请让 Git 忽略生成的文件。"),
    "too_many_paths": (
        "Name folders instead of each file, relative to the workspace.",
        "请用相对于工作区的目录代替逐个列出的文件。",
    ),
}

DRIFT_PHRASES = _CLAUSES | {f"remedy.{key}": text for key, text in _REMEDIES.items()}
