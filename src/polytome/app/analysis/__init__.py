"""An analysis as a value, the edits of it, and the calls that follow from it. Nothing here knows of the web."""
