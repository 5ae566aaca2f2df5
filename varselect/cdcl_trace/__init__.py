"""A transformer that runs CDCL through a scratchpad, after Hyner, Dušek, Adamczyk and Hůla."""

CHECKPOINT_KIND = "CDCL-trace", "trace_context"
