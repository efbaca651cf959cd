"""The one way that loops are compiled: by numba, cached on disk, free of the GIL."""

from collections.abc import Callable
from typing import Any, overload

import numba
from numba.core import event
from numba.extending import is_jitted

from medclf.core.events import note


class _Announcer(event.Listener):
    """Says once that the wait is compilation. Loading from the cache raises no event."""

    said = False

    def on_start(self, _: event.Event) -> None:
        if not _Announcer.said:
            _Announcer.said = True
            note("Compiling for this machine, which takes some seconds. Later runs start at once.")

    def on_end(self, _: event.Event) -> None:
        """Nothing is left to say."""


@overload
def kernel[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def kernel[Function: Callable[..., Any]](**flags: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **flags: Any) -> Any:
    """Compile a function on first use. `flags` are those of `numba.njit`."""

    def compile_lazily(loop: Any) -> Any:
        try:
            compiled = numba.njit(loop, cache=True, nogil=True, **flags)
        except RuntimeError:  # neither the installation nor the user's cache can be written
            compiled = numba.njit(loop, nogil=True, **flags)
        if is_jitted(compiled):  # numba's listeners are global, so ours stays only while needed
            listening = event.install_listener("numba:compile", _Announcer())
            compiled.compile = listening(compiled.compile)  # type: ignore[method-assign]
        return compiled

    return compile_lazily if function is None else compile_lazily(function)
