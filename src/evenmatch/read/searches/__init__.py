"""The searches, gallery and candidates of a 1:N system."""
