"""Each pair's delay, gain and phase, from someone who stands on one known spot and then walks.

`walker` finds the person in the frames, `wavefront` fits the pairs to their echo, and `fit` aims
the result with the spot and tests it on seconds that the fit has not seen.
"""
