"""The paper's section III: Doppler-enhanced images of a walker behind FDTD walls."""
