"""Two-sample tests and detectors that measure and diagnose dataset shift.

`runner.run_audit` computes a structured record, and `sentences.describe_audit` renders it. The
dashboard imports only `sentences` and `document`, which do not import torch.
"""
