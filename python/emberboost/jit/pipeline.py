"""Numba's compiler, less the work that kernels have no use for. The machine code is as fast."""

from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler

# They look for inner functions and array expressions, of which kernels have none.
_IDLE_PASSES = {"InlineClosureLikes", "NopythonRewrites"}


class _KernelCode(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        if module.name != "wrapper":  # Which only unpacks Python's arguments, and is optimised with the whole.
            super()._optimize_functions(module)


class _HelperCode(_KernelCode):
    """Only ever linked into kernels, so it is optimised and turned into machine code as part of them."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelCompiler(compiler.Compiler):
    _code: type[_KernelCode] = _KernelCode

    def define_pipelines(self) -> list[Any]:
        self.state.library = self._code(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [step for step in pipeline.passes if step[0].__name__ not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]


class HelperCompiler(KernelCompiler):
    _code = _HelperCode
