"""Opening what earlier releases stored. No other package knows their formats.

| Stored | By | Module |
|---|---|---|
| A saved index of format 1 | 0.2.0 | `saved_indexes` |
| A pickled index or estimator | 0.1.0, 0.2.0 | `pickles`, and `unrun_pickles` for `load_index` |
| Python that loads a run's data, in run.json and choice.json | 0.2.0 | `loading_code` |

An index of any age is first brought into the terms of format 1, and from there into today's.
"""
