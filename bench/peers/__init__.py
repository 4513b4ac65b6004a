"""Times attnkit beside the libraries that do the same jobs: see docs/performance.md."""
