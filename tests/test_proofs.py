"""Fixes, features, removals and docs, from a repository to a verdict."""

from harness import FIX_MESSAGE


def test_true_fix_is_proved(bills):
    result = bills.fix().commit(FIX_MESSAGE).verify().expect("proved", "D")
    assert result.code == 0
    assert result.claim("fix")["subject"] == "bills.split"
