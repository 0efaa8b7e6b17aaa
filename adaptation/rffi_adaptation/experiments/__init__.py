"""The experiments of the two papers, on WiSig or on simulated test beds."""
