"""Trained models, for inference only."""
