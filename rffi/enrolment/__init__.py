"""Adding and removing a model's emitters without training."""
