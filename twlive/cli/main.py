"""The `twlive` command."""

from twlive.cli.app import launch_group

# Without the \b, the help would wrap these lines at a hyphen.
_SUMMARY = """See people through walls with a Walabot Pro.

\b
Two more commands come with it:
  twlive-replay  publishes or exports a file
  twlive-train   simulates signals, and fits and scores models
"""


def main() -> None:
    launch_group("twlive.cli.commands", _SUMMARY)
