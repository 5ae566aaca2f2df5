"""Train a selector: one trainer, and one file for each objective."""
