"""What the page, the API and the report show, as JSON values."""
