"""What tracing costs, beside other tracers and the floor. docs/performance.md has the methods."""
