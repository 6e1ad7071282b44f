"""The builder's table of facts follows the dominator tree."""

from guardjit.compiler.ir.building.facts import Facts
from guardjit.compiler.ir.graph import Block


def test_a_block_sees_the_nearest_fact_among_its_dominators():
    entry, left, right, below = (Block() for _ in range(4))
    facts = Facts(entry)
    for block, dominator in [(left, entry), (right, entry), (below, left)]:
        facts.add_block(block, dominator)
    facts.add(entry, "key", "outer")
    facts.add(left, "key", "inner")
    assert [facts.get(block, "key") for block in (right, below)] == ["outer", "inner"]
    facts.truncate(left, 0)
    assert facts.get(below, "key") == "outer" and facts.get(below, "other", 7) == 7
    assert facts.common_dominator([below, left]) is left
    assert facts.common_dominator([below, left, right]) is entry
