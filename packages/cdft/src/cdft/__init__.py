"""Learned classical density functional theory in three dimensions."""
