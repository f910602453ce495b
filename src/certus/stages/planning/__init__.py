"""From claims to the plans that test them."""
