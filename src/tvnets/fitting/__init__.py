"""Passes and solvers combined into the default fit of one stretch of rows."""
