"""What the search needs of JavaScript's twins: seeds, workers, edits and pins."""
