"""What is wasted in a heap: the objects, the bytes that mending each would save, and the field that holds it."""
