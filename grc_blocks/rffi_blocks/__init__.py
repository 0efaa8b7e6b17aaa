"""GNU Radio blocks: thin shells round the stages of the `rffi` engine."""
