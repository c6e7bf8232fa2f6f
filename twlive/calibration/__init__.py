"""The empty room and each pair's correction: measuring them, and noticing when they are wrong."""
