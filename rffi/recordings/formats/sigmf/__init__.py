"""Reading, writing and editing SigMF."""
