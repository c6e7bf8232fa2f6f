"""Reviewing a take: one pass through the pipeline, in order, and then any frame at will."""
