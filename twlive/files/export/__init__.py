"""Processing a whole take, without pacing or sockets, into arrays, tables, a scene or pictures."""
