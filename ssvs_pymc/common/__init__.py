"""What every layer uses: array types, blocks, messages, checks, limits, threads and errors."""
