"""The genome, the search space and the mutation operators."""
