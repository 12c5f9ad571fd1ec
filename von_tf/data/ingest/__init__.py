"""Turning the files that users have into a data set."""
