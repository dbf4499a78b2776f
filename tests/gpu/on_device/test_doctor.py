import pytest

from gpu.stand_in.control import only_on_stand_in

pytestmark = pytest.mark.gpu


def doctor():
    from typer.testing import CliRunner

    from soccer_trt.cli.main import app

    result = CliRunner().invoke(app, ["doctor"], catch_exceptions=False)
    return result.exit_code, result.stdout.splitlines()


def test_every_kernel_passes_its_check(gpu):
    from soccer_trt.doctor.kernel_checks import KERNEL_CHECKS

    assert all(check(gpu).startswith("gives the CPU's") for check in KERNEL_CHECKS.values())


def test_doctor_runs_each_kernel_and_a_model(tensorrt, gpu):
    status, lines = doctor()
    checked = [line for line in lines if line.startswith("ok") and "gpu:0" in line]
    assert status == 0 and len(checked) == 7, lines
    assert f"Checked on {gpu.name}" in checked[-1]


@only_on_stand_in
def test_doctor_fails_on_a_wrong_model(tensorrt, monkeypatch):
    from soccer_trt.doctor import kernel_checks

    monkeypatch.setattr(kernel_checks, "KERNEL_CHECKS", {})
    tensorrt.tamper = lambda tensors: tensors["logits"].fill(0)
    status, lines = doctor()
    assert status == 1 and lines[-1].startswith("FAILED") and "wrong results" in lines[-1]
