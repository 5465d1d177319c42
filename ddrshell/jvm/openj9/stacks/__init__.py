"""Compiled code, and the frames on a Java stack."""
