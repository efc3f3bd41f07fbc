"""The moderated t-test and F-test."""
