"""Records that take more than a few lines to build, or that several commands share."""
