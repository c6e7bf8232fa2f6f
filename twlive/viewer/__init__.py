"""Watching a stream, as a plain subscriber, or reviewing a take: on a page or in a terminal."""
