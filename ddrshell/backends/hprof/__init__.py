"""HPROF heap dumps. `reading/` turns one into an image and a catalogue, once; the rest is a backend over those."""
