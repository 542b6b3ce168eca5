"""The checks behind `postlion doctor`."""
