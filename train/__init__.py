"""Fitting, calibrating and measuring the models."""
