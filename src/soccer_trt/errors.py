"""The exceptions that callers can catch."""


class SoccerTrtError(Exception):
    """A problem that the user can fix. The message names the file, the cause and the fix."""


class ModelError(SoccerTrtError):
    """A model or checkpoint cannot be read, or is not a supported detector."""


class ArtefactError(SoccerTrtError):
    """A built artefact is damaged, or was built for another runtime or GPU."""


class TargetError(SoccerTrtError):
    """This machine cannot serve the target or runtime that was asked for."""


class DataError(SoccerTrtError):
    """An image, a video or a dataset cannot be read."""


def install_extra(extra: str) -> str:
    """The fix for a missing optional package, to follow "Run"."""
    return f'`pip install ".[{extra}]"` in a clone of soccer-trt'
