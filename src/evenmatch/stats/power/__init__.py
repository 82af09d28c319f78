"""How many people a question takes, and what a number of people can answer (6.10.3)."""
