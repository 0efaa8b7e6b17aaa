"""The `rffi` command: argument parsing and terminal output."""
