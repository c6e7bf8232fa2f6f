"""People: signs of life, tracks, breathing, and the room that they are in."""
