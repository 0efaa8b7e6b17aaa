"""What a block knows of its input stream: its tags, time, tuning and pace."""
