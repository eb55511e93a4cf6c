"""Selection under any likelihood: a Gaussian surrogate proposes, and the true one decides."""
