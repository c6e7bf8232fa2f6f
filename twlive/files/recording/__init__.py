"""The recording, which is twlive's own MCAP file of tones: writing it, and reading it back."""
