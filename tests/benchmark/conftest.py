import pytest

from labelled_frames import write_dataset


@pytest.fixture(scope="session")
def dataset(tiny_artefact, tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("dataset"), tiny_artefact)
