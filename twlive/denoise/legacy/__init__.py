"""The corrections of model formats 1 and 2. Only the loader of model files imports them."""
