"""What the blocks are built from."""
