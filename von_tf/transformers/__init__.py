"""Pretrained vision transformers that mask and score, run from their published weights."""
