"""What is remembered from burst to burst: who is on the air, drifting carriers, and strangers."""
