"""The paper's experiments on simulated data, each beside the controls."""
