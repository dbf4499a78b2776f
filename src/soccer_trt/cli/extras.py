"""Checks for the optional packages that a verb needs."""

from importlib.util import find_spec

from soccer_trt.errors import SoccerTrtError, install_extra


def require_torch(verb: str) -> None:
    if find_spec("torch") is None:
        raise SoccerTrtError(f"{verb} needs torch. Run {install_extra('torch')}.")
