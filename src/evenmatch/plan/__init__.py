"""Internal: the plan file as frozen, validated models."""
