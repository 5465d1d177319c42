"""The reader of thread dumps, as HotSpot, its tools and ThreadMXBean write them."""
