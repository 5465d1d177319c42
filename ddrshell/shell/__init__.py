"""The dispatcher, the prompt and the renderers."""
