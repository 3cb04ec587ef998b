"""From CpGs to enhancers, genes and biological processes."""
