"""Measures of pictures, shapes and models. docs/evaluation.md defines each."""
