"""Making the weights of the networks that find people and their breathing rates."""
