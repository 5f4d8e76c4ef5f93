"""Thresholds that the audit's detectors share."""

FINDING_SIGNIFICANCE_LEVEL = 0.01  # per kind of finding, however many properties it tests
MIN_FINDING_STRENGTH = 0.1
MAX_FINDINGS_PER_KIND = 4
