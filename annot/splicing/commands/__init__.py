"""The splicing commands and exporters, which read and write the store."""
