"""Demographic differentials of biometric systems, to ISO/IEC 19795-10."""
