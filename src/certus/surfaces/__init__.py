"""Where people and programs meet certus. Only this layer prints."""
