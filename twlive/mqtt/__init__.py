"""`twlive mqtt`: who is there, for Home Assistant. It reads `tracks`, and never sees an image."""
