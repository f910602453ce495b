"""TypeScript's types: which inputs fit them, whether they check, and how they changed."""
