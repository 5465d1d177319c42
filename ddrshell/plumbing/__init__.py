"""What any program needs, and no JVM knowledge: errors, problems, progress, text and the limits of this process."""
