"""Dissolved gas analysis: the rules, the learners and the default verdict."""
