import numpy as np
import pytest
from benchmarks.processes import python

from soccer_trt import SoccerTrtError


def test_a_commands_peak_memory_is_its_own():
    ballast = np.ones(200 << 20, np.uint8)
    idle, busy = python("print('no newline', end='')"), python("b'x' * (100 << 20)")
    assert idle.megabytes < 50 < 100 < busy.megabytes < ballast.nbytes >> 20


def test_a_failed_command_is_not_timed():
    with pytest.raises(SoccerTrtError, match="ZeroDivisionError"):
        python("1 / 0")
