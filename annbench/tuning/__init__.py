"""From a target and a budget to one setting, confirmed on queries that played no part in it.

api      `annbench.tune`, and the steps that it shares with the command line
goal     the target, its margin and the limits    deadline  the budget
probes   rank all jobs on a sample of the rows    contest   build the promising ones in full
trials   one scored measurement of a live job     efforts   the least effort that is enough
outcome  the result and choice.json               snippet, printing  what the user is shown
"""

from annbench.tuning.api import tune
from annbench.tuning.outcome import Finalist, Tuning

__all__ = ["Finalist", "Tuning", "tune"]
