"""One module for each kernel that `nmsviewer.model.methods` names, imported when first used.

Each has `run(contests, tree, rules, ledger)`, which writes its verdicts into the ledger and returns
the number of overlaps that it computed. It leaves the tree empty after each contest.
"""
