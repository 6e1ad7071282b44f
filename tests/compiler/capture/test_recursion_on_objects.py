"""Containers, instances and cells that compiled functions share with their callers."""

import pytest

import guardjit
from oracle import check, whole


class Node:
    def __init__(self, key):
        self.key, self.left, self.right = key, None, None

    def depth(self):
        return 1 + max(
            self.left.depth() if self.left else 0, self.right.depth() if self.right else 0
        )


def insert(node, key):
    if node is None:
        return Node(key)
    if key < node.key:
        node.left = insert(node.left, key)
    else:
        node.right = insert(node.right, key)
    return node


def search_tree(n):
    root = Node(50)
    for k in range(n):
        root = insert(root, k * 37 % 101)
    return root.depth()


def routes(rows, columns, memo):
    if rows == 0 or columns == 0:
        return 1
    if (rows, columns) not in memo:
        memo[rows, columns] = routes(rows - 1, columns, memo) + routes(rows, columns - 1, memo)
    return memo[rows, columns]


def memoised(n):
    memo = {}
    return routes(n, n, memo), list(memo.items())


def nested_assignments(n):
    """From 32 on, the total overflows in a deep frame, and Python must go on with the same cell."""
    total, trail = 1, []

    def descend(level):
        nonlocal total
        if level < n:
            total *= 2
            descend(level + 1)
            trail.append(total)
            total *= 2

    descend(0)
    return total, trail


def grow(levels):
    return (None, None) if levels <= 0 else (grow(levels - 1), grow(levels - 9))


def tuples(n):
    return grow(n)


@pytest.mark.parametrize("function", [search_tree, memoised, nested_assignments, tuples])
def test_what_the_caller_made_is_shared(function):
    compiled = whole(function)
    for n in (5, 0, 20, 40):
        check(compiled, n)
    assert "invoke" in guardjit.cache_entries(compiled)[0].dump("graph")


def test_a_shared_cell_may_be_empty():
    def last_even(n):
        def visit(k):
            nonlocal found
            if k < n:
                if k % 2 == 0:
                    found = k
                visit(k + 1)

        if n > 100:
            found = -1
        visit(1)
        return found

    compiled = whole(last_even)
    for n in (6, 2, 101):
        check(compiled, n)
