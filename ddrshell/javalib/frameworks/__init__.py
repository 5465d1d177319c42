"""Third-party frameworks: `data/` has one file for each, and these modules read objects and frames by those files."""
