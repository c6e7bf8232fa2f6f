"""The settings: a TOML file, under the command line's flags."""
