"""From a stream of samples to bursts and the frames cut from them."""
