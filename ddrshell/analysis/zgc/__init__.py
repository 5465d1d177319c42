"""Decodes and judges ZGC's coloured pointers."""
