"""The process that adapts a running receiver's model."""
