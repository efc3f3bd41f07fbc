"""The fixtures of a trained splice model."""

from tests.support.splice_models import model_path, scan_sequences, workspace_with_model

__all__ = ["model_path", "scan_sequences", "workspace_with_model"]
