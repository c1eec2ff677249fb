"""Scoring a cleaned day against its labels."""
