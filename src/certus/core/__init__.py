"""Values and pure rules. Nothing here touches a file, a process or a clock."""
