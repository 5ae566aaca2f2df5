"""A transformer that runs CDCL through a scratchpad, after Hyner, Dušek, Adamczyk and Hůla."""
