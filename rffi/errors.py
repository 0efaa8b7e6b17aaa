"""Faults in what the user supplied. Each message names the file, the cause and the remedy."""

import errno

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class RffiError(Exception):
    """Bad input. The command prints the message alone and exits with 2."""


class RecordingError(RffiError):
    """A recording cannot be read, or does not suit the job."""


class NoBursts(RecordingError):
    """Recordings are readable, but the profile finds nothing in them."""


class ProfileError(RffiError):
    """A profile is missing or invalid."""


class ModelError(RffiError):
    """A model file is broken, or does not suit the job."""


class BandError(RffiError):
    """The input does not cover the band that the model or profile needs."""
