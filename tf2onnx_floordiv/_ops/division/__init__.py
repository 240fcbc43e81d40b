"""The recipes of division. docs/recipes.md says why each step holds."""
