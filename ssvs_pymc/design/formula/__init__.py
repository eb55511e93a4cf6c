"""Reading a formula, and computing its columns without running it as code."""
