"""What HotSpot's frames and generated code look like on x86-64."""
