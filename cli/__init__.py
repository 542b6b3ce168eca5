"""Thin commands, and the YAML file that joins the settings of each package."""
