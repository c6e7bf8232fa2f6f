"""What any program needs: array types, compiled kernels, safe writes and progress."""
