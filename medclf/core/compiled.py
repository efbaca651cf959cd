"""The one way that loops are compiled: by numba, cached on disk, free of the GIL."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, overload

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.runtime.nrt import rtsys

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


class _Cache(FunctionCache):
    """Loads machine code without first importing all that the compiler needs, as numba would.

    Those imports, SciPy's linear algebra among them, take longer than many a command's work. A
    kernel must not hash text, since only they would link the symbols for that.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        """numba sees only the kernel's own file change, though the code holds all that it calls."""
        return *super()._index_key(sig, codegen), *_imported_sources(self._py_func)


def _imported_sources(function: Any) -> Iterator[bytes]:
    """A hash of the source of each kernel that a function's module imports, directly or not."""
    for value in list(function.__globals__.values()):
        if isinstance(value, Dispatcher) and value.py_func.__module__ != function.__module__:
            yield sha256(Path(value.py_func.__code__.co_filename).read_bytes()).digest()
            yield from _imported_sources(value.py_func)


@overload
def kernel[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def kernel[Function: Callable[..., Any]](**flags: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **flags: Any) -> Any:
    """Compile a function on first use. `flags` are those of `numba.njit`."""

    def compile_lazily(loop: Any) -> Any:
        compiled: Any = numba.njit(loop, nogil=True, **flags)
        if not hasattr(compiled, "compile"):  # NUMBA_DISABLE_JIT is set
            return compiled
        with suppress(RuntimeError):  # neither the installation nor the user's cache can be written
            compiled._cache = _Cache(loop)
        # Loading needs none of numba's plug-ins, and the compiler imports them itself.
        compiled._compilation_chain_init_hook = lambda: None
        # numba's listeners are global, so ours stays only while it is needed.
        listening = event.install_listener("numba:compile", _Announcer())
        compiled.compile = listening(compiled.compile)
        return compiled

    return compile_lazily if function is None else compile_lazily(function)
