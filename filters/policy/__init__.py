"""Whose rules apply: lists, thresholds by recipient, and replies."""
