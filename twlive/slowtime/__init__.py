"""Slow time, across frames: what moves, how it moved during the sweep, and integration."""
