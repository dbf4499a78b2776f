import subprocess

import pytest

from archive_runs import COMMAND, in_order
from clips import panning, write_video


@pytest.fixture(scope="session")
def long_match(tmp_path_factory, tiny_artefact):
    """Arguments for a run that lasts long enough to be killed, and what `detect` finds."""
    video = tmp_path_factory.mktemp("long") / "match.mp4"
    write_video(video, panning(1500), "libx264", encoder={"g": "12", "preset": "veryfast"})
    arguments = [video, "--model", tiny_artefact, "--conf", "0.6"]
    lines = subprocess.run([COMMAND[0], "detect", *arguments], capture_output=True, check=True).stdout.splitlines()
    expected = in_order(lines)
    assert len(expected) == 1500
    assert any(record["detections"] for record in expected)
    return [*arguments, "--segment-frames", "40", "--workers", "2"], expected
