"""The networks that `--net` names."""
