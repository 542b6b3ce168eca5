"""postlion: a spam-filtering gateway for Postfix that reads Chinese and English."""


class PostlionError(Exception):
    """A fault that the operator can mend. Its text names the cause and, where known, the fix."""
