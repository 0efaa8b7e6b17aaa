"""From scores to one decision per burst."""
