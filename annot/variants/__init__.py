"""The effects of sequence variants on splice sites, with VCF input and output."""
