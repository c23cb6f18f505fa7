"""The step-through, the sandbox and the lessons."""
