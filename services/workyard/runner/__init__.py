"""The runner: takes jobs from job-allocator and runs them."""
