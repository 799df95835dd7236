"""Running a plugin in another process, so that whatever it does cannot take this one down.

`child` is the caller's side, `supervisor` the program that it starts, `memory` what both measure.
"""
