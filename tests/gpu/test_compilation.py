import ctypes
import re

import pytest

from gpu.stand_in.toolchain import compile_cpp
from soccer_trt import TargetError
from soccer_trt.kernels import layouts
from soccer_trt.kernels.cuda import compiler
from soccer_trt.kernels.cuda.compiler import FUSED_OP_SOURCES, PIPELINE_SOURCES, cached_cubin, compile_cubin

SOURCES = (*PIPELINE_SOURCES, *FUSED_OP_SOURCES)


@pytest.mark.parametrize("architecture", ["sm75", "sm86", "sm89", "sm90", "sm120"])
def test_every_kernel_compiles_with_no_spills_or_stack(architecture):
    assert sorted(SOURCES) == sorted(path.name for path in compiler.INCLUDE_FOLDERS[0].glob("*.cu"))
    cubin, report = compile_cubin(SOURCES, architecture)
    usage = re.findall(r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads", report)
    assert cubin.startswith(b"\x7fELF") and report.count("Compiling entry function") == 9
    assert len(usage) >= 9 and set(usage) == {("0", "0", "0")}, report


def test_python_and_cuda_agree_on_every_struct(tmp_path):
    facts = [
        f"sizeof(Word) == {layouts.WORD_BYTES} && kMostLevels == {layouts.MOST_LEVELS} && kWarp == {layouts.WARP}",
        f"kSelectThreads == {layouts.SELECT_THREADS} && kTile == {layouts.WAVELET_TILE}",
        f"kCellsPerBlock == {layouts.CLUSTERING_CELLS_PER_BLOCK}",
    ]
    for name, struct in vars(layouts).items():
        for field, c_type in getattr(struct, "_fields_", ()):
            facts.append(f"offsetof({name}, {field}) == {getattr(struct, field).offset}")
            facts.append(
                f"sizeof({name}::{field}) == {ctypes.sizeof(c_type)} && sizeof({name}) == {ctypes.sizeof(struct)}"
            )
    lines = [f'#include "{name}"' for name in ("stddef.h", "shim.h", *SOURCES)] + ["using namespace soccer;"]
    (tmp_path / "facts.cpp").write_text("\n".join(lines + [f"static_assert({fact});" for fact in facts]))
    assert len(facts) > 150
    compile_cpp("-fsyntax-only", tmp_path / "facts.cpp")


def test_cubins_are_cached_and_a_bad_cache_is_harmless(tmp_path, monkeypatch):
    compiled = []
    monkeypatch.setattr(compiler, "compile_cubin", lambda *request: compiled.append(request) or compile_cubin(*request))
    monkeypatch.setenv("SOCCER_TRT_CACHE", str(tmp_path))
    cubin = cached_cubin(["upload.cu"], "sm86")
    assert cached_cubin(["upload.cu"], "sm86") == cubin and len(compiled) == 1
    (entry,) = (tmp_path / "kernels").iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cached_cubin(["upload.cu"], "sm86") == cubin and len(compiled) == 2
    assert cached_cubin(["upload.cu"], "sm89") != cubin
    monkeypatch.setenv("SOCCER_TRT_CACHE", str(entry / "not a folder"))
    assert cached_cubin(["upload.cu"], "sm86") == cubin


def test_gpu_that_is_too_old():
    with pytest.raises(TargetError, match=r"not sm61\. Use --target cpu"):
        compile_cubin(PIPELINE_SOURCES, "sm61")
