"""Every feature through every interface, beside the peers: `bench/run matrix`.

`features` says what is timed and makes its inputs, and `contenders` says who is timed. Each cell is a
generator of rounds, which `case` runs and checks in a process of its own. `report` makes the tables.
"""
