"""Each model stands alone in its file, because the Hub loads that file without this package."""
