"""Campaigns: fingerprints of reported spam, and the network that grouping reads mail with."""
