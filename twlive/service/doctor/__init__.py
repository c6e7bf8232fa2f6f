"""`twlive doctor`: checks the machine, the SDK and a live sensor, and names each fix."""
