"""Whole jobs: a request becomes data, a method, a strategy and a run folder."""
