"""What dmp raises and warns of."""


class InputError(ValueError):
    """A series or an argument cannot be used."""


class StoreError(Exception):
    """A store cannot be read or written, or holds something else."""


class ClusterError(Exception):
    """The cluster cannot run the job."""


class DataWarning(UserWarning):
    """The result is right, but the data makes it easy to misread."""
