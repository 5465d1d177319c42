"""Questions that are answered once, on the model, for every VM."""
