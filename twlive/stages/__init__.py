"""The stages that come before people and the denoiser, and the one that watches the room."""
