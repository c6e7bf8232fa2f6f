"""Several sensors, one room: `twlive track --merge` (docs/several-sensors.md)."""
