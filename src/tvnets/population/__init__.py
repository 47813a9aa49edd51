"""Subjects and groups: what they have in common, how each differs, and whether two sides differ."""
