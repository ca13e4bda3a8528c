"""Makes a process that has just compiled the kernel run the same machine code as one that loads it from the cache.

Numba optimises an inner function alone, and again inside each caller, and the two copies can round differently. The
cache holds the second, but the process that compiled both would call the first, and so train other weights.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _OwnCopies(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:  # Such a copy gives way to any earlier one of its name.
                function.linkage = Linkage.internal


class SelfContained(Compiler):
    """Compiles a function so that it calls only its own copies of the inner ones."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if not hasattr(JITCodeLibrary, "_optimize_final_module"):  # The override would silently never be called.
            raise NotImplementedError("this release of Numba links its functions in another way")
        self.state.library = _OwnCopies(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()
