"""From range profiles to scatterers, and from those to an image and targets."""
