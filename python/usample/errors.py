"""The exceptions of this package. The text of each is one line for the user."""


class Error(Exception):
    """Something could not be done."""


class UsageError(Error):
    """A request makes no sense as it is written."""


class Divergence(Error):
    """A replay no longer follows its recording."""
