"""Output formatting: terminal tables, progress bars, HTML reports and published entries."""
