"""Per-CpG statistics over blocks of a store."""
