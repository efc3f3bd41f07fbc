"""Gene graphs: pathway file readers, and shortest-path distances between features."""
