"""HotSpot's crash logs: the hs_err files, and the headings that it prints to a console."""
