"""HotSpot's heap and collectors."""
