"""Chains for wide data, which move among a few hundred columns at a time.

A move costs O(p), and nearly all of p is hopeless. So the chain draws a set of columns: those in
the model, and each other column j with a fixed chance a_j. Given that set, the posterior is the one
on its columns with the prior odds of j divided by a_j, and the ordinary kernel samples it. That is
an exact Gibbs step on an auxiliary variable, whatever the chances; they affect only the speed. The
promising columns, the core, have a_j = 1.
"""
