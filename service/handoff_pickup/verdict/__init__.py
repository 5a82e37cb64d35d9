"""Judge a workspace, with functions over values.

`facts` holds what was observed. `drift` names the differences, and `decision` makes a verdict of them.
`brief` words the verdict for a person, `context` for the next agent, and `session_start` for the hook.
"""
