"""The plots and reports that the commands draw."""
