"""Unwinds native frames by the tables that libraries carry in .eh_frame."""
