"""The first name in every index that 0.2.0 pickled. Only `pickle` imports this module."""

from annbench.migrations.pickles import index_of_0_2_0, prepare_for_0_2_0

Index = index_of_0_2_0
prepare_for_0_2_0()
