"""The Python API: `twlive.process` and `twlive.Pipeline`."""
