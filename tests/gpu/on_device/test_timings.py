import pytest

from soccer_trt.doctor.kernel_runs import noise_frame

pytestmark = pytest.mark.gpu


def test_the_kernel_timer_runs(gpu):
    from gpu.timings import time_pipeline_kernels

    rows = list(time_pipeline_kernels(gpu, "nv12", noise_frame("nv12", 1080, 1920), repeats=1, rounds=1))
    assert len(rows) == 3 and all(float(measured.removesuffix(" us")) > 0 for _, measured, *_ in rows[1:])
