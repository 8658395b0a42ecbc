"""All SQL. Users' text reaches it only as parameters or as inserted rows."""
