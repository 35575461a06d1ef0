"""Network families: the genes, trainer and cost estimate of each."""
