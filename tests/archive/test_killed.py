"""Real processes, and real signals."""

import os
import signal
import subprocess
from functools import partial

from archive_runs import COMMAND, descendants, identities, is_running, published, segments, wait_until


def workers_of(command):
    return descendants(command.pid, "archive.serve")


def test_a_run_after_kill_9_ends_with_every_frame_once(long_match, tmp_path, cli):
    arguments, expected = long_match
    arguments = [*arguments, "-o", tmp_path]
    with subprocess.Popen([*COMMAND, *arguments]) as command:
        wait_until(lambda: segments(tmp_path), during=command)
        command.send_signal(signal.SIGSTOP)
        try:
            status, _, message = cli("batch", *arguments)
            frozen, *others = workers_of(command)
            os.kill(frozen, signal.SIGSTOP)
        finally:
            command.kill()
    try:
        assert status == 1
        assert "another batch is writing" in message
        before, kept = identities(tmp_path), published(tmp_path)
        assert 0 < len(kept) < len(expected)
        assert kept == expected[: len(kept)]
        wait_until(lambda: not any(map(is_running, others)), 10)

        # One worker of the dead run is still there, in the middle of its work.
        status, _, message = cli("batch", *arguments, "--workers", "1")
        assert status == 0
        assert f"New frames: {len(expected) - len(kept)}." in message
    finally:
        os.kill(frozen, signal.SIGCONT)
    wait_until(lambda: not is_running(frozen), 10)
    assert published(tmp_path) == expected
    assert before.items() <= identities(tmp_path).items()
    assert not list(tmp_path.rglob("*.part"))


def test_a_killed_worker_is_replaced_and_ctrl_c_ends_it_quietly(long_match, tmp_path):
    arguments, expected = long_match
    arguments = [*COMMAND, *arguments, "--workers", "1", "-o", tmp_path]
    # A shell's background job, as this test may be, ignores Ctrl-C and hands that on.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, process_group=0, preexec_fn=listen) as command:
        wait_until(lambda: segments(tmp_path), during=command)
        os.kill(*workers_of(command), signal.SIGKILL)
        done = len(segments(tmp_path))
        # More than were under way, so the lost segment has been made again.
        wait_until(lambda: len(segments(tmp_path)) > done + 3, during=command)
        (replacement,) = workers_of(command)
        os.killpg(command.pid, signal.SIGINT)
        assert "Traceback" not in command.stderr.read()
    assert command.returncode == 130
    assert not is_running(replacement)
    kept = published(tmp_path)
    assert kept == expected[: len(kept)]
