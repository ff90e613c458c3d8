from uuid import uuid4

import fsspec
import pytest


def values(series):
    return series.read(0, series.points)


@pytest.fixture
def upload():
    """Copies a file or folder to a URL."""
    files, folder = fsspec.filesystem("memory"), f"memory://{uuid4().hex}"

    def upload(path):
        files.put(str(path), f"{folder}/{path.name}", recursive=True)
        return f"{folder}/{path.name}"

    yield upload
    files.rm(folder, recursive=True)
