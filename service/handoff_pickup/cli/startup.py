"""Makes a short command start sooner. Most of its time goes to importing code that it never runs.

Pickup and its libraries compile hundreds of regular expressions and dataclass methods on import. Here each is
compiled when it is first used instead, by the same code and with the same result. This is the only place
that alters Python's own modules, and the servers do not use it.
"""

import atexit
import dataclasses
import gc
import re
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

_NEW_OBJECTS_PER_COLLECTION = 200_000  # more than the imports make, which leave almost no garbage
_THREAD_TURN_SECONDS = 0.0002  # with the usual 5 ms, Git would wait for the thread that reads its output
_compile_pattern = re.compile


def tune_for_a_short_run() -> None:
    """Call it before the imports. It lasts until the process ends."""
    gc.set_threshold(_NEW_OBJECTS_PER_COLLECTION)
    sys.setswitchinterval(_THREAD_TURN_SECONDS)
    atexit.register(gc.freeze)  # the collections at exit then have nothing to look at
    re.compile = DeferredPattern  # type: ignore[assignment]
    if sys.version_info < (3, 13):  # later versions compile all of a class's methods in one go
        dataclasses._create_fn = _deferring(dataclasses._create_fn)  # type: ignore[attr-defined]


class DeferredPattern:
    """Stands for the result of `re.compile`."""

    # With this, functions such as `re.sub` take it for a pattern too.
    __class__ = re.Pattern  # type: ignore[assignment]

    def __init__(self, pattern: Any, flags: int = 0) -> None:
        self._arguments = (pattern, flags)
        if isinstance(pattern, str):
            self.pattern = pattern  # often read on import, to build a longer one

    def __getattr__(self, name: str) -> Any:
        """Python calls this only for an attribute that is not set yet."""
        if not hasattr(re.Pattern, name):  # `abc` probes every attribute of a class, for one
            raise AttributeError(name)
        value = getattr(_compile_pattern(*self._arguments), name)
        setattr(self, name, value)
        return value


def _deferring(compile_method: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps the function that turns the source of a dataclass's `__init__` or `__eq__` into a method."""

    def defer(name: str, *source: Any, **options: Any) -> Callable[..., Any]:
        compiled = cache(lambda: compile_method(name, *source, **options))

        def method(*arguments: Any, **keywords: Any) -> Any:
            return compiled()(*arguments, **keywords)

        method.__name__ = name
        return method

    return defer
