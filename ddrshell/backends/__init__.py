"""One package for each VM, and the choice among them."""
