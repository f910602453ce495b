"""The capabilities that serve the search for differences."""
