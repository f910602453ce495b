"""Values and pure rules: plans, evidence, events, and what follows from them."""
