"""Tables add up by the rules of their columns."""

import pytest

from usample import Error
from usample.rows import Contract, Tables


def added_up(analysis, row_type, *tables):
    contract, sent = Contract(analysis), []
    for rows in tables:
        sent.append(Tables(contract))
        for row in rows:
            sent[-1].add(contract.encode(row_type, **row))
    return contract.add_up(row_type, sent)


def test_lists_add_up_item_by_item_and_keys_keep_their_order():
    first = [dict(row=9, events=[1]), dict(row=2, events=[])]
    second = [dict(row=2, events=[5]), dict(row=9, events=[1, 2]), dict(row=9, events=[1])]
    assert added_up("costs", "row_costs", first, second) == [(9, (3, 2)), (2, (5,))]


def test_keys_are_compared_by_their_content():
    code = [dict(blob=1, address=8, lengths=each, times=1) for each in (b"\1", b"\1\0", b"\1")]
    assert [row.times for row in added_up("coverage", "covered_code", code)] == [2, 1]
    notes = [dict(note=each) for each in ("a", "ab", "a", "")]
    assert added_up("costs", "python_problem", notes) == [("a",), ("ab",), ("",)]


def test_rows_without_keys_become_one():
    times = [[dict(time=time)] for time in (5, 3, 4)]
    assert added_up("first_call", "first_call", *times) == [(3,)]
    assert added_up("first_call", "first_call") == []


def test_a_table_that_ends_inside_a_row_is_refused():
    tables = Tables(Contract("first_call"))
    tables.add(tables.contract.encode("first_call", time=1)[:-1])
    with pytest.raises(Error, match="malformed"):
        tables.contract.add_up("first_call", [tables])
