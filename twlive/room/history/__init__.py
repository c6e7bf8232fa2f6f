"""Looking back on a room: results become minutes, a store keeps them, and a summary joins them."""
