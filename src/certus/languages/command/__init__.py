"""Any language, through a recipe that names a test command and its JUnit file."""
