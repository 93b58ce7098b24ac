"""What the page, the API and the report show: dataclasses, whose fields' types say how `as_json` writes them."""
