"""OpenJ9's heap and collectors."""
