"""Rates of whole attempts and transactions: FRR, GFRR, FAR and the rate of rejected attempts.

`frames` puts the attempts of every input into one form, `join` and `unjoined` bring a log and a table together, `roll`
makes transactions of attempts, and `measure` makes the rates.
"""
