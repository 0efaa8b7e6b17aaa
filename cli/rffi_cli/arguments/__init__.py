"""The options that commands share, and the checks on them."""
