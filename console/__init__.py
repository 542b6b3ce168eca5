"""The web console, and the quarantine digests whose links lead to it."""
