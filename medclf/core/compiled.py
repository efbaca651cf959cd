"""The one way that loops are compiled: by numba, cached on disk, free of the GIL."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

import numba
from numba.core import event

from medclf.core.events import note

Function = TypeVar("Function", bound=Callable[..., Any])


class _Announcer(event.Listener):
    """Says once that the wait is compilation. Loading from the cache raises no event."""

    said = False

    def on_start(self, happening: Any) -> None:
        ours = happening.data["dispatcher"].py_func.__module__.startswith("medclf.")
        if ours and not self.said:
            self.said = True
            note("Compiling for this machine, which takes some seconds. Later runs start at once.")

    def on_end(self, happening: Any) -> None:
        """Nothing is left to say."""


event.register("numba:compile", _Announcer())


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**flags: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **flags: Any) -> Any:
    """Compile a function on first use. `flags` are those of `numba.njit`."""

    def compile_lazily(loop: Any) -> Any:
        try:
            return numba.njit(loop, cache=True, nogil=True, **flags)
        except RuntimeError:  # neither the installation nor the user's cache can be written
            return numba.njit(loop, nogil=True, **flags)

    return compile_lazily if function is None else compile_lazily(function)
