"""Reference data: manifests, genes, enhancers, the ontology, the genome, and where to download them."""
