"""Fast time: from samples to tones, and from tones to complex range profiles."""
