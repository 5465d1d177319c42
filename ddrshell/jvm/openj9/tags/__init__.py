"""The native blocks of OpenJ9, and the tags around them."""
