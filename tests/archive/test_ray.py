"""A real Ray, in a network namespace that leads nowhere."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from archive_runs import COMMAND, descendants, published, segments, wait_until

ISOLATED = ["unshare", "--net", "--map-root-user"]


@pytest.fixture
def cluster():
    pytest.importorskip("ray")
    tools = all(map(shutil.which, ("unshare", "nsenter", "ip", "strace")))
    if not tools or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs ip, strace and network namespaces")
    with tempfile.TemporaryDirectory() as home:  # Ray's sockets need a short path.
        environment = {name: os.environ[name] for name in ("PATH", "PYTHONPYCACHEPREFIX") if name in os.environ}
        environment |= {"HOME": home, "RAY_AUTH_MODE": "token"}
        script = [sys.executable, Path(__file__).with_name("private_ray.py"), home]
        start = [*ISOLATED, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *script]
        with subprocess.Popen(start, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True) as ray:
            address = ray.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            inside = ["nsenter", f"--target={ray.pid}", "--net", "--user", "--preserve-credentials"]
            yield SimpleNamespace(
                address=address,
                home=Path(home),
                workers=lambda: descendants(ray.pid, "ray::Worker"),
                start=lambda *command: subprocess.Popen([*inside, *command], env=environment),
            )


def test_killing_the_command_and_then_a_worker_loses_and_repeats_nothing(cluster, long_match, tmp_path):
    arguments, expected = long_match
    output, log = tmp_path / "results", tmp_path / "calls.log"
    batch = [*COMMAND, *arguments, "-o", output, "--ray", cluster.address]
    with cluster.start(*batch) as command:
        try:
            wait_until(lambda: segments(output), during=command)
            assert cluster.workers()
        finally:
            command.kill()
    kept = published(output)
    assert len(kept) < len(expected)
    assert kept == expected[: len(kept)]
    wait_until(lambda: not cluster.workers(), 30)
    done = len(segments(output))

    with cluster.start("strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto", "-o", log, *batch) as command:
        wait_until(lambda: len(segments(output)) > done, during=command)
        busy = cluster.workers()[0]
        os.kill(busy, signal.SIGSTOP)  # Holds the run up until both workers are there.
        try:
            wait_until(lambda: len(cluster.workers()) == 2, during=command)
        finally:
            os.kill(busy, signal.SIGKILL)
        assert len(published(output)) < len(expected)
    assert command.returncode == 0
    assert published(output) == expected
    assert [file.read_bytes() for file in cluster.home.glob(".cache/soccer-trt/models/*/*")] == [
        arguments[2].read_bytes()
    ]
    calls = [line for line in log.read_text().splitlines() if "AF_INET" in line]
    assert calls
    assert [line for line in calls if "127.0.0.1" not in line] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ray", "local"], "expected auto or HOST:PORT"),
        (["--ray", "ray://127.0.0.1:10001"], "expected auto or HOST:PORT"),
        (["--ray", "auto", "--target", "gpu:1"], "Ray chooses"),
        (["--ray", "auto"], "pip install"),
    ],
)
def test_what_cannot_work_is_refused_before_ray_is_touched(cli, long_match, tmp_path, monkeypatch, arguments, message):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    status, _, error = cli("batch", *long_match[0], "-o", tmp_path, *arguments)
    assert status == 1
    assert message in error
