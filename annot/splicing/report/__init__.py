"""Report sections for splice models, scans and audits."""
