"""File readers. Each format is parsed to plain numbers, which then get coordinates and units."""
