"""Makes Numba compile the kernel once, as a whole.

Left alone, it optimises each inner function and makes machine code of it, and does both again inside every caller. That
takes most of the time. The copies can also round differently, so that a process which has just compiled the kernel
would train other weights than one that loads it from the cache.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_OVERRIDDEN = ("_optimize_final_module", "_finalize_final_module", "_get_module_for_linking")


class _PartLibrary(JITCodeLibrary):
    """Hands its functions to its callers as they are, and makes no machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # It keeps the callers' copy.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = Linkage.available_externally
        super()._finalize_final_module()


class _WholeLibrary(JITCodeLibrary):
    """Calls only its own copies of the inner functions."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:  # Such a copy gives way to any earlier one of its name.
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class _WithLibrary(Compiler):
    library_class: type[JITCodeLibrary]

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if not all(hasattr(JITCodeLibrary, name) for name in _OVERRIDDEN):  # An override would silently not be called.
            raise NotImplementedError("this release of Numba links its functions in another way")
        self.state.library = self.library_class(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()


class Part(_WithLibrary):
    """Compiles an inner function, which only other compiled functions call."""

    library_class = _PartLibrary


class Whole(_WithLibrary):
    """Compiles an entry point."""

    library_class = _WholeLibrary
