"""BPFS: forward selection by SVM marginal power and distance in a pathway graph."""
