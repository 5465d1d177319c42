"""What rules reason from: facts that are computed once from a dump, and their summary."""
