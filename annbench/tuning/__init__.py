"""From a target and a budget to one setting, confirmed on queries that played no part in it.

goal     the target and the limits               deadline  the budget
pilot    try every job on a subsample            racing    then on all rows, the best first
trials   one scored answer from the engine       efforts   the least effort that is enough
outcome  the result and choice.json              printing  what the user is shown
"""
