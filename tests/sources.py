"""Sources for tests of the blocks."""

import pmt
from gnuradio import blocks, gr

from rffi_blocks.base import Block
from rffi_blocks.emulated_radio import EmulatedRadio
from rffi_blocks.graph import Graph


def tagged_source(samples, marks):
    """One of GNU Radio's own sources, with the tags of `marks`, which maps positions to a `Mark`."""
    tags = [
        gr.python_to_tag((position, key, value, pmt.PMT_F))
        for position, mark in marks.items()
        for key, value in mark.to_tags()
    ]
    return blocks.vector_source_c(samples, False, 1, tags)


class OverflowingRadio(EmulatedRadio):
    """Overflows only at `gaps`, which maps positions in the recording to the samples lost there."""

    def __init__(self, recording, gaps):
        super().__init__(recording, repeat=False, speed=100, buffer_s=1e6)
        self._gaps = dict(sorted(gaps.items()))

    def step(self, out):
        position = self.nitems_written(0) + self.lost_samples
        if lost := self._gaps.pop(position, 0):
            self.overflow(lost)
        return super().step(out[: next(iter(self._gaps)) - position - lost] if self._gaps else out)


def play(*chains):
    """Connect each chain of blocks, and run them to the end."""
    graph = Graph()
    for chain in chains:
        graph.connect(*chain)
        graph.own(*[part for block in chain for part in getattr(block, "blocks", [block]) if isinstance(part, Block)])
    graph.play()
