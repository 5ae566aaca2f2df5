"""What the training of every kind of model shares: recipes, the preflight and the run."""
