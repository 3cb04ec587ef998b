"""Transcription-factor motifs in a genome."""
