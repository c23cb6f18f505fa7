"""YOLACT's Fast NMS: any better box suppresses, even one that is suppressed itself."""

from nmsviewer.suppression.contests import Contests
from nmsviewer.suppression.ledger import Ledger
from nmsviewer.suppression.methods.greedy import eliminate
from nmsviewer.suppression.rules import Rules
from nmsviewer.suppression.tree import Tree


def run(contests: Contests, tree: Tree, rules: Rules, ledger: Ledger) -> None:
    eliminate(contests, tree, rules, ledger, fallen_suppress=True)
