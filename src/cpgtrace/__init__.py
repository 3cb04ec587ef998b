"""Train DNA-methylation age clocks and trace them to CpGs, enhancers, genes and processes."""
