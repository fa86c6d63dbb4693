"""The classes that users hold, which join a table to running over it and reporting on it."""
