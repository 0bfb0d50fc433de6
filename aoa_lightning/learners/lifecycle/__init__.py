"""The two deployment loops of Figure 1 of the AoA paper. Training is passed in as functions."""
