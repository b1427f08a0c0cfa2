"""The errors that a user can act on."""


class GalmError(Exception):
    """A problem with input, data or set-up. Its message is one line, fit to show as it is."""
