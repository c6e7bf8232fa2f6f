"""The room as its owner describes it, and who is in it."""
